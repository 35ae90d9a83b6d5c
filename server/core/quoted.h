#pragma once

#include <string>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

namespace spotter::server {

// A client's text as an error may repeat it: short, escaped and in quotes.
inline std::string Quoted(absl::string_view text) {
  constexpr size_t kMaxBytes = 100;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxBytes)), "\"");
}

}  // namespace spotter::server
