#pragma once

#include <memory>

#include <absl/status/statusor.h>

#include "server/core/address.h"
#include "server/core/backend.h"
#include "server/grpc/patience.h"
#include "server/grpc/tls.h"

namespace spotter::server {

// DetectionService, with gRPC's health and reflection services.
class GrpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const Address& address, const Tls& tls,
                                                           Backend& backend,
                                                           const Patience& patience = {});
  // Drains, then closes every connection.
  ~GrpcServer();

  // Turns unhealthy, closes the scheduler, and returns once the work it admitted is done.
  void Drain();

  // With the port really bound.
  const Address& address() const;

 private:
  struct State;
  explicit GrpcServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace spotter::server
