#pragma once

#include <memory>

#include <absl/status/statusor.h>

#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/grpc/tls.h"

namespace spotter::server {

// The gRPC port: detection in Spotter's and the Open Inference Protocol, health and reflection.
class GrpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const Address& address, const Tls& tls,
                                                           Backend& backend);
  // Drains, then closes every connection.
  ~GrpcServer();

  // With the port really bound.
  const Address& address() const;

 private:
  struct State;
  explicit GrpcServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace spotter::server
