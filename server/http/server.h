#pragma once

#include <memory>

#include <absl/status/statusor.h>

#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/http/route.h"

namespace spotter::server {

// An asynchronous HTTP/1.1 server: a client that is slow or idle delays no other.
class HttpServer {
 public:
  // One more closes the connection that has gone longest without a request. Uploads that hold a
  // place have that limit instead.
  static constexpr size_t kMaxConnections = 256;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address,
                                                           HttpRoutes routes, Backend& backend);
  // Drains first.
  ~HttpServer();

  // With the port really bound.
  const Address& address() const;

 private:
  class Listener;
  explicit HttpServer(std::unique_ptr<Listener> listener);

  std::unique_ptr<Listener> listener_;
};

}  // namespace spotter::server
