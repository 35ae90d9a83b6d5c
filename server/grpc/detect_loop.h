#pragma once

#include <list>
#include <memory>

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_builder.h>

#include "server/core/backend.h"
#include "server/grpc/patience.h"

namespace spotter::server {

// Serves Detect from a completion queue. gRPC announces a unary call only once it has buffered
// the whole request, so Detect is taken as a generic stream of one message: the same on the wire,
// but admitted or refused before it is read.
//
// One thread makes every gRPC operation, and leaves parsing and computing to the workers.
class DetectLoop {
 public:
  DetectLoop(grpc::ServerBuilder& builder, Backend& backend, const Patience& patience);
  ~DetectLoop();

  // Serves until Stop. The server must have started.
  void Run();
  // The server must have shut down.
  void Stop();

 private:
  class Call;
  using Calls = std::list<Call>;

  void AwaitCall();
  absl::StatusOr<Scheduler::Ticket> Admit();
  bool EvictSlowSender();
  void ExpireStalledCalls();

  Backend& backend_;
  const Patience patience_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::Alarm stop_;

  // Every call lives in one of these. The first two wait for their clients, oldest first.
  Calls receiving_;
  Calls sending_;
  Calls others_;
};

}  // namespace spotter::server
