#include "clients/cli/video/address.h"

#include <algorithm>
#include <filesystem>

#include <absl/strings/ascii.h>

namespace spotter::cli::video {

std::string WithoutSecrets(const std::string& source) {
  const size_t colon = source.find(':');
  const size_t at = source.rfind('@');
  const bool has_scheme = colon != source.npos && source.compare(colon, 3, "://") == 0;
  // Without a scheme, user:password@host is a mistake that must not be echoed either.
  if (!has_scheme && (at == source.npos || colon > at)) return source;

  const size_t start = has_scheme ? colon + 3 : 0;
  const std::string scheme = source.substr(0, start);
  // If a path may have begun, the @ could be inside a password of the query.
  if (at != source.npos && source.find_first_of("/?#", start) < at) return scheme + "...";
  const auto host = source.begin() + (at != source.npos && at >= start ? at + 1 : start);
  const std::string place(host, std::find_if(host, source.end(), [](char letter) {
                            return letter == '/' || letter == '?' || letter == '#';
                          }));
  // What follows a colon is a password, unless it is a port or part of an IPv6 address.
  const size_t port = place.find(':', place.starts_with('[') ? place.find(']') : 0);
  const bool plain =
      port == place.npos || std::all_of(place.begin() + port + 1, place.end(), absl::ascii_isdigit);
  return scheme + (plain ? place : "...");
}

std::string Shown(const std::string& source) {
  std::error_code ignored;
  return std::filesystem::exists(source, ignored) ? source : WithoutSecrets(source);
}

}  // namespace spotter::cli::video
