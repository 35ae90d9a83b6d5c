#include "server/http/form.h"

#include <charconv>
#include <cstring>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "kernels/status.h"
#include "server/core/quoted.h"

namespace spotter::server {
namespace {

using absl::string_view;

constexpr size_t kMaxFields = 64;
// Of a part's headers, or of a whole form that has no parts.
constexpr size_t kMaxFormTextBytes = 16 << 10;

// Takes from `text` up to `mark`, and the mark too. Unlike find, memmem skips ahead, and is not
// slowed by a picture that is full of the mark's first byte.
std::optional<string_view> TakeUntil(string_view& text, string_view mark) {
  const void* found = memmem(text.data(), text.size(), mark.data(), mark.size());
  if (found == nullptr) return std::nullopt;
  const string_view taken = text.substr(0, static_cast<const char*>(found) - text.data());
  text.remove_prefix(taken.size() + mark.size());
  return taken;
}

// From a header such as `form-data; name="image"; filename="a;b.jpg"`.
std::optional<string_view> ParameterOf(string_view header, string_view wanted) {
  while (TakeUntil(header, ";")) {
    const std::optional<string_view> name = TakeUntil(header, "=");
    if (!name) break;
    const std::optional<string_view> value =
        absl::ConsumePrefix(&header, "\"")
            ? TakeUntil(header, "\"")
            : absl::StripAsciiWhitespace(header.substr(0, header.find(';')));
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(*name), wanted)) return value;
  }
  return std::nullopt;
}

std::optional<string_view> NameOfPart(string_view headers) {
  for (const string_view line : absl::StrSplit(headers, "\r\n")) {
    if (absl::StartsWithIgnoreCase(line, "content-disposition:")) return ParameterOf(line, "name");
  }
  return std::nullopt;
}

}  // namespace

absl::Status Form::Read(string_view content_type, string_view body) {
  if (body.empty()) return absl::OkStatus();
  if (absl::StartsWithIgnoreCase(content_type, "application/x-www-form-urlencoded") &&
      body.size() <= kMaxFormTextBytes) {
    return ReadPairs(body);
  }
  const string_view boundary = ParameterOf(content_type, "boundary").value_or("");
  if (!absl::StartsWithIgnoreCase(content_type, "multipart/form-data") || boundary.empty())
    return Invalid("the body must be multipart/form-data, with a boundary");
  return ReadParts(boundary, body);
}

absl::Status Form::ReadParts(string_view boundary, string_view body) {
  const std::string mark = absl::StrCat("\r\n--", boundary);
  if (!absl::ConsumePrefix(&body, mark.substr(2)) && !TakeUntil(body, mark))
    return Invalid("the body lacks the boundary that its Content-Type names");
  while (!absl::StartsWith(body, "--")) {
    std::optional<string_view> part = TakeUntil(body, mark);
    if (!part) return Invalid("the form is cut off: it lacks its closing boundary");
    const std::optional<string_view> headers = TakeUntil(*part, "\r\n\r\n");
    const std::optional<string_view> name =
        headers ? NameOfPart(headers->substr(0, kMaxFormTextBytes)) : std::nullopt;
    if (!name) return Invalid("a part of the form has no name");
    SPOTTER_RETURN_IF_ERROR(Add(*name, *part));
  }
  return absl::OkStatus();
}

absl::Status Form::ReadPairs(string_view body) {
  const std::string spaced = absl::StrReplaceAll(body, {{"+", " "}});
  for (const string_view pair : absl::StrSplit(spaced, '&', absl::SkipEmpty())) {
    const std::pair<string_view, string_view> field = absl::StrSplit(pair, absl::MaxSplits('=', 1));
    SPOTTER_RETURN_IF_ERROR(
        Add(PercentDecoded(field.first), decoded_.emplace_back(PercentDecoded(field.second))));
  }
  return absl::OkStatus();
}

absl::Status Form::Add(string_view name, string_view value) {
  if (fields_.size() == kMaxFields) return Invalid("the form has over ", kMaxFields, " fields");
  if (fields_.emplace(name, value).second) return absl::OkStatus();
  return Invalid("the form has ", Quoted(name), " twice");
}

std::optional<string_view> Form::Find(const std::string& name) const {
  const auto field = fields_.find(name);
  return field != fields_.end() ? std::optional(field->second) : std::nullopt;
}

std::string PercentDecoded(string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const char* const digits = text.data() + 1;
    const bool encoded = text.size() >= 3 && text[0] == '%' &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += encoded ? static_cast<char>(byte) : text[0];
    text.remove_prefix(encoded ? 3 : 1);
  }
  return decoded;
}

}  // namespace spotter::server
