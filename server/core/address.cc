#include "server/core/address.h"

#include <netdb.h>

#include <limits>
#include <memory>

#include <absl/strings/numbers.h>

#include "kernels/status.h"

namespace spotter::server {
namespace {

absl::StatusOr<std::string> ResolveHost(const std::string& host) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first); error != 0) {
    return Invalid("cannot resolve \"", host, "\": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  const addrinfo* chosen = first;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = first;

  char ip[NI_MAXHOST] = {};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, ip, sizeof ip, nullptr, 0, NI_NUMERICHOST);
  return ip;
}

}  // namespace

absl::StatusOr<Address> ResolveAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::string host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  uint32_t port = 0;
  if (colon == std::string::npos || host.empty() || (!bracketed && host.contains(':')) ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) ||
      port > std::numeric_limits<uint16_t>::max()) {
    return Invalid("\"", text, "\" is not HOST:PORT, such as 0.0.0.0:50051 or [::1]:50051");
  }
  SPOTTER_ASSIGN_OR_RETURN(std::string ip, ResolveHost(host));
  return Address{std::move(ip), static_cast<uint16_t>(port)};
}

std::string ToString(const Address& address) {
  return address.ip.contains(':') ? absl::StrCat("[", address.ip, "]:", address.port)
                                  : absl::StrCat(address.ip, ":", address.port);
}

}  // namespace spotter::server
