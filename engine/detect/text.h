#pragma once

// Names and labels come from files, and go into replies and logs.

#include <filesystem>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace spotter {

// With U+FFFD for each control character and each byte that is not UTF-8.
std::string Printable(absl::string_view text);

// A name or a label is printable, and has from 1 to 256 bytes.
absl::Status CheckName(absl::string_view name);

// Of up to 1 MiB.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

}  // namespace spotter
