#pragma once

#include <cstdint>
#include <string>

#include <absl/status/statusor.h>

namespace spotter::server {

// Where to listen.
struct Address {
  std::string ip;     // Numeric, version 4 or 6.
  uint16_t port = 0;  // 0 lets the system choose.
};

// Reads HOST:PORT or [IPV6]:PORT. A name becomes one address, version 4 if it has one: given
// several, gRPC would be content to bind any, and leave the others to whoever holds them.
absl::StatusOr<Address> ResolveAddress(const std::string& text);

std::string ToString(const Address& address);

}  // namespace spotter::server
