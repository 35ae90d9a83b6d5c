#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace spotter::server {

// The fields of a posted form. It points into the body, so a file is not copied.
class Form {
 public:
  Form() = default;
  Form(const Form&) = delete;
  Form& operator=(const Form&) = delete;

  // Takes multipart/form-data, a short application/x-www-form-urlencoded, or no body at all.
  absl::Status Read(absl::string_view content_type, absl::string_view body);

  std::optional<absl::string_view> Find(const std::string& name) const;

 private:
  absl::Status ReadParts(absl::string_view boundary, absl::string_view body);
  absl::Status ReadPairs(absl::string_view body);
  absl::Status Add(absl::string_view name, absl::string_view value);

  std::map<std::string, absl::string_view> fields_;
  std::list<std::string> decoded_;
};

// A percent sign that two hexadecimal digits do not follow stays as it is.
std::string PercentDecoded(absl::string_view text);

}  // namespace spotter::server
