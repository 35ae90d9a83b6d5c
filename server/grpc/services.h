#pragma once

#include <memory>
#include <vector>

#include <grpcpp/impl/codegen/service_type.h>

#include "server/core/backend.h"

namespace spotter::server {

// Spotter's own service, the Open Inference Protocol's, and health. They answer the light methods
// on gRPC's threads, and leave the others to the CallLoop.
std::vector<std::unique_ptr<grpc::Service>> MakeServices(const Backend& backend);

}  // namespace spotter::server
