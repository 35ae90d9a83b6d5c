#pragma once

// The methods that the CallLoop serves. Each function takes a call that has just arrived.

#include <memory>

#include "grpc/health/v1/health.pb.h"
#include "server/core/backend.h"
#include "server/grpc/call.h"

namespace spotter::server {

std::unique_ptr<Call::Handler> ServeDetect(Call& call, Backend& backend, Scheduler::Ticket ticket);
std::unique_ptr<Call::Handler> ServeModelInfer(Call& call, Backend& backend,
                                               Scheduler::Ticket ticket);
std::unique_ptr<Call::Handler> ServeDetectStream(Call& call, Backend& backend,
                                                 Scheduler::Ticket ticket);
std::unique_ptr<Call::Handler> ServeHealthWatch(Call& call, Backend& backend);

grpc::health::v1::HealthCheckResponse HealthOf(const Scheduler& scheduler,
                                               const std::string& service);

}  // namespace spotter::server
