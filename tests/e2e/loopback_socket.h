#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <system_error>

#include "tests/support/await.h"

namespace spotter::test {

// A TCP socket on 127.0.0.1.
class LoopbackSocket {
 public:
  LoopbackSocket() {
    const timeval timeout = {.tv_sec = kForever.count()};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  }
  // Connects to the port of "127.0.0.1:PORT".
  explicit LoopbackSocket(const std::string& server) : LoopbackSocket() {
    address_.sin_port = htons(std::stoi(server.substr(server.find(':') + 1)));
    Check(connect(socket_, address(), sizeof address_));
  }
  ~LoopbackSocket() { close(socket_); }
  LoopbackSocket(const LoopbackSocket&) = delete;
  LoopbackSocket& operator=(const LoopbackSocket&) = delete;

  // Returns an address that refuses connections until a server is told to listen on it.
  std::string ReserveAddress() {
    const int on = 1;
    socklen_t size = sizeof address_;
    Check(setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on));
    Check(bind(socket_, address(), size));
    Check(getsockname(socket_, address(), &size));
    return "127.0.0.1:" + std::to_string(ntohs(address_.sin_port));
  }

  const LoopbackSocket& Send(const std::string& bytes) const {
    Check(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    return *this;
  }

  // Empty at the end.
  std::string ReadSome() const {
    char block[4096];
    return {block, static_cast<size_t>(Check(read(socket_, block, sizeof block)))};
  }

  std::string ReadToEnd() const {
    std::string bytes;
    for (std::string block; !(block = ReadSome()).empty();) bytes += block;
    return bytes;
  }

 private:
  static ssize_t Check(ssize_t result) {
    if (result < 0) throw std::system_error(errno, std::generic_category(), "socket");
    return result;
  }

  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address_ = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

}  // namespace spotter::test
