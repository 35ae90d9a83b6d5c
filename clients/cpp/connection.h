#pragma once

// What calls and streams share. Not installed: users see nothing of gRPC.

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "clients/cpp/client.h"
#include "spotter/v1/detection.grpc.pb.h"

namespace spotter {

// The tag of each operation on a completion queue. Completion queues it is: with gRPC's callback
// API, a call that follows a second of quiet takes up to 80 ms.
using Completion = std::function<void(bool ok)>;

// Runs the next completion. False once the queue has shut down.
bool RunNext(grpc::CompletionQueue& queue);

class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Connection(ClientOptions options);
  // Waits for the calls that have begun.
  ~Connection();

  const ClientOptions& options() const { return options_; }

  // Requests are serialized once, so that sending one again copies nothing.
  template <typename Response>
  grpc::TemplatedGenericStub<grpc::ByteBuffer, Response> Stub() const {
    return grpc::TemplatedGenericStub<grpc::ByteBuffer, Response>(channel_);
  }
  // Not OK if the token is one that no header can carry.
  const absl::Status& token_status() const { return token_status_; }
  void Authorize(grpc::ClientContext& context) const;

  // The queue of the client's own thread, which starts on first use.
  grpc::CompletionQueue& queue();
  // Brackets a call on that queue that nothing else waits for.
  void BeginCall();
  void EndCall();

  void NoteAnswer() { reached_ = true; }
  // No address has ever taken a connection, which hints at a wrong one rather than at a restart.
  bool NeverReached();

 private:
  const ClientOptions options_;
  const absl::Status token_status_;
  const std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> reached_ = false;

  std::mutex mutex_;
  std::condition_variable idle_;
  int calls_ = 0;
  grpc::CompletionQueue queue_;
  std::once_flag started_;
  std::jthread thread_;
};

// Paces the attempts that follow a failure. gRPC's own retries end after five, which a replica that
// takes seconds to stop outlasts, and do not resume a stream.
class Retries {
 public:
  // Another replica, or this one in a moment, may do better. A closing server says Cancelled.
  static bool MayHelp(const absl::Status& status) {
    return absl::IsUnavailable(status) || absl::IsCancelled(status);
  }

  // When to try again, or nothing if it is time to give up.
  std::optional<Connection::Clock::time_point> Next(Connection& connection);

 private:
  std::optional<Connection::Clock::time_point> first_failure_;
  std::chrono::milliseconds pause_{0};
};

std::string MethodPath(absl::string_view method);
grpc::ByteBuffer Serialize(const google::protobuf::Message& message);
absl::Status FromGrpc(const grpc::Status& status);
gpr_timespec ToGrpc(Connection::Clock::time_point time);
// Does not overflow, however long the wait.
Connection::Clock::time_point After(Connection::Clock::time_point time,
                                    std::chrono::milliseconds wait);

}  // namespace spotter
