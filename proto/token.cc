#include "proto/token.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

namespace spotter {
namespace {

constexpr size_t kMaxTokenBytes = 4096;

absl::StatusOr<std::string> Trimmed(absl::string_view text, absl::string_view source) {
  const absl::string_view token = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\uFEFF"));
  const absl::Status status = CheckToken(token);
  if (status.ok()) return std::string(token);
  return absl::InvalidArgumentError(absl::StrCat(source, ": ", status.message()));
}

}  // namespace

absl::Status CheckToken(absl::string_view token) {
  if (token.empty()) return absl::InvalidArgumentError("the token is empty");
  if (token.size() <= kMaxTokenBytes && std::ranges::all_of(token, absl::ascii_isgraph))
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the token must be one word of up to ",
                                                 kMaxTokenBytes, " printable ASCII characters"));
}

absl::StatusOr<std::string> FindToken(const std::filesystem::path& file) {
  if (file.empty()) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
    const char* variable = std::getenv("SPOTTER_TOKEN");
    return variable != nullptr ? Trimmed(variable, "SPOTTER_TOKEN") : "";
  }
  std::ifstream stream(file, std::ios::binary);
  std::string text(2 * kMaxTokenBytes, '\0');
  if (!stream || stream.read(text.data(), std::ssize(text)).bad())
    return absl::ErrnoToStatus(errno, absl::StrCat(file.string(), ": cannot read the token"));
  text.resize(stream.gcount());
  return Trimmed(text, file.string());
}

}  // namespace spotter
