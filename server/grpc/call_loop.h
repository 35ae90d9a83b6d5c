#pragma once

#include <list>
#include <memory>

#include <grpcpp/alarm.h>
#include <grpcpp/server_builder.h>

#include "server/grpc/handlers.h"

namespace spotter::server {

// Serves the calls that are heavy or long-lived from a completion queue. One thread handles
// every event, under the Reception's lock, and leaves parsing and computing to the workers.
class CallLoop {
 public:
  CallLoop(grpc::ServerBuilder& builder, Backend& backend);

  // Serves until Stop. The server must have started.
  void Run();
  // The server must have shut down.
  void Stop();

 private:
  void AwaitCall();
  void Dispatch(const Call::Event& event, bool ok);
  absl::StatusOr<std::unique_ptr<Call::Handler>> HandlerFor(Call& call);

  Backend& backend_;
  Intake& intake_ = backend_.reception.intake();
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::Alarm stop_;
  std::list<Call> calls_;  // Oldest first. The last has yet to arrive.
};

}  // namespace spotter::server
