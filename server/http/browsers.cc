#include "server/http/browsers.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

namespace spotter::server {

bool IsLocalName(absl::string_view host) {
  if (absl::StartsWith(host, "[")) return true;
  const std::string name = absl::AsciiStrToLower(host.substr(0, host.find(':')));
  constexpr std::array kEndings = {".home.arpa", ".internal", ".lan", ".local", ".localhost"};
  in_addr address = {};
  return !name.contains('.') || inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return name.ends_with(ending); });
}

absl::Status CheckPoster(const HttpRequest& request, bool needs_token) {
  if (request.origin.empty() && request.fetch_site.empty()) return absl::OkStatus();
  // Sec-Fetch-Site outlasts a proxy that changes Host, but comes only over HTTPS or on loopback.
  const bool own_page = request.fetch_site.empty()
                            ? absl::EndsWithIgnoreCase(request.origin, "://" + request.host)
                            : request.fetch_site == "same-origin";
  if (!own_page) return absl::PermissionDeniedError("the pages of other sites may not post here");
  if (needs_token || IsLocalName(request.host)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "a server without a token serves browsers only under its address or a local name");
}

}  // namespace spotter::server
