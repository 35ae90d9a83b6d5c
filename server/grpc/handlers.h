#pragma once

// The methods that the CallLoop serves. Each function takes a call that has just arrived.

#include <atomic>
#include <memory>

#include "grpc/health/v1/health.pb.h"
#include "server/core/backend.h"
#include "server/grpc/call.h"
#include "server/grpc/intake.h"

namespace spotter::server {

// What all calls of a loop share.
struct Surroundings {
  Backend& backend;
  const Patience patience;
  Intake intake;
  // Detect calls whose replies have yet to leave. Other threads read it.
  std::atomic<int> open_calls = 0;
};

std::unique_ptr<Call::Handler> ServeDetect(Call& call, Surroundings& around,
                                           Scheduler::Ticket ticket);
std::unique_ptr<Call::Handler> ServeDetectStream(Call& call, Surroundings& around,
                                                 Scheduler::Ticket ticket);
std::unique_ptr<Call::Handler> ServeHealthWatch(Call& call, Surroundings& around);

grpc::health::v1::HealthCheckResponse HealthOf(const Scheduler& scheduler,
                                               const std::string& service);

}  // namespace spotter::server
