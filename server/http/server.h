#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "server/core/address.h"

namespace spotter::server {

struct HttpReply {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

// What answers GET and HEAD, by path. Handlers share one thread, so they must not block.
using HttpRoutes = std::map<std::string, std::function<HttpReply()>>;

// An asynchronous HTTP/1.1 server: a client that is slow or idle delays no other.
class HttpServer {
 public:
  // One more closes the connection that has gone longest without a request.
  static constexpr size_t kMaxConnections = 256;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address,
                                                           HttpRoutes routes);
  ~HttpServer();

  // With the port really bound.
  const Address& address() const;

 private:
  class Listener;
  explicit HttpServer(std::unique_ptr<Listener> listener);

  std::unique_ptr<Listener> listener_;
};

}  // namespace spotter::server
