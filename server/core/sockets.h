#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace spotter::server {

// The bytes that each of this process's TCP connections has received, by the client's port. A port
// that two hosts use is left out: one must not answer for the other's bytes.
using ReceivedBytes = std::map<int, int64_t>;
ReceivedBytes CountReceivedBytes();

// Stops listening on a port of this process, and then closes its connections for writing. What has
// been written is still delivered, and the descriptors stay their owner's.
void HangUp(int port);

// Of a peer as gRPC names it, such as "ipv4:10.0.0.7:41234".
int PortOf(const std::string& peer);

}  // namespace spotter::server
