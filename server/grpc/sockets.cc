#include "server/grpc/sockets.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>
#include <vector>

#include <absl/strings/numbers.h>

namespace spotter::server {

ReceivedBytes CountReceivedBytes() {
  ReceivedBytes received;
  std::vector<int> shared_ports;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    int socket = 0;
    sockaddr_in6 peer = {};  // Version 4 has its port in the same place.
    tcp_info info = {};
    socklen_t peer_size = sizeof peer;
    socklen_t info_size = sizeof info;
    if (absl::SimpleAtoi(entry->path().filename().string(), &socket) &&
        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &info_size) == 0 &&
        getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0) {
      const int port = ntohs(peer.sin6_port);
      if (!received.emplace(port, info.tcpi_bytes_received).second) shared_ports.push_back(port);
    }
  }
  for (const int port : shared_ports) received.erase(port);
  return received;
}

int PortOf(const std::string& peer) {
  int port = 0;
  return absl::SimpleAtoi(peer.substr(peer.rfind(':') + 1), &port) ? port : 0;
}

}  // namespace spotter::server
