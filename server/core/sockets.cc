#include "server/core/sockets.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>
#include <optional>
#include <vector>

#include <absl/strings/numbers.h>

namespace spotter::server {
namespace {

struct TcpSocket {
  int descriptor = 0;
  int port = 0;
  std::optional<int> peer_port;  // A listener has none.
  int64_t received_bytes = 0;
};

// gRPC does not show its sockets, but the system does.
std::vector<TcpSocket> ListTcpSockets() {
  std::vector<TcpSocket> sockets;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    int descriptor = 0;
    tcp_info info = {};
    socklen_t info_size = sizeof info;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &descriptor) ||
        getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &info_size) != 0) {
      continue;
    }
    const auto port_by = [&](auto get_name) -> std::optional<int> {
      sockaddr_in6 name = {};  // Version 4 has its port in the same place.
      socklen_t size = sizeof name;
      if (get_name(descriptor, reinterpret_cast<sockaddr*>(&name), &size) != 0) return {};
      return ntohs(name.sin6_port);
    };
    sockets.push_back({descriptor, port_by(getsockname).value_or(0), port_by(getpeername),
                       static_cast<int64_t>(info.tcpi_bytes_received)});
  }
  return sockets;
}

}  // namespace

ReceivedBytes CountReceivedBytes() {
  ReceivedBytes received;
  std::vector<int> shared_ports;
  for (const TcpSocket& socket : ListTcpSockets()) {
    if (socket.peer_port && !received.emplace(*socket.peer_port, socket.received_bytes).second)
      shared_ports.push_back(*socket.peer_port);
  }
  for (const int port : shared_ports) received.erase(port);
  return received;
}

void HangUp(int port) {
  for (const TcpSocket& socket : ListTcpSockets()) {
    if (socket.port == port && !socket.peer_port) shutdown(socket.descriptor, SHUT_RD);
  }
  // Only now is the list complete.
  for (const TcpSocket& socket : ListTcpSockets()) {
    if (socket.port == port) shutdown(socket.descriptor, SHUT_WR);
  }
}

int PortOf(const std::string& peer) {
  int port = 0;
  return absl::SimpleAtoi(peer.substr(peer.rfind(':') + 1), &port) ? port : 0;
}

}  // namespace spotter::server
