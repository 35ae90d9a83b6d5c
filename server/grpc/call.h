#pragma once

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include <absl/status/status.h>
#include <google/protobuf/message.h>
#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>

#include "server/core/gate.h"
#include "server/core/patience.h"

namespace spotter::server {

// One gRPC call on a completion queue, as a stream of bytes each way. But for Wake and CheckWanted,
// it is used under the Reception's lock. It lives until its last event has come.
class Call {
 public:
  using Clock = std::chrono::steady_clock;

  // How often Tick is called.
  static constexpr std::chrono::milliseconds kTick{100};

  // What one method does with its calls.
  class Handler {
   public:
    virtual ~Handler() = default;

    virtual void OnRead(bool ok) = 0;
    virtual void OnWritten(bool /*ok*/) {}
    virtual void OnFinished(bool /*ok*/) {}
    virtual void OnWoken() {}
    // The client has gone, or has been cut off.
    virtual void OnCancelled() {}
    virtual void OnTick() = 0;
  };

  enum class Happening { kArrived, kRead, kWritten, kFinished, kWoken, kClosed };
  // What the queue gives back.
  struct Event {
    Call& call;
    Happening happening;
  };

  explicit Call(grpc::ServerCompletionQueue& queue) : queue_(queue) {}

  // For the loop.

  void Await(grpc::AsyncGenericService& service, std::list<Call>::iterator place);
  std::list<Call>::iterator place() const { return place_; }
  void Serve(std::unique_ptr<Handler> handler) { handler_ = std::move(handler); }
  Handler* handler() const { return handler_.get(); }
  // Returns whether more events are due.
  bool Handle(Happening happening, bool ok);
  // Cuts off a client that does not take its replies.
  void Tick(const Patience& patience, bool stopping);

  // For the handler. Each operation ends in its event, and only one of each may be in progress.

  const grpc::GenericServerContext& context() const { return context_; }
  void Read(grpc::ByteBuffer& message) { stream_.Read(&message, Expect(read_)); }
  void Write(const grpc::ByteBuffer& message);
  void WriteAndFinish(const grpc::ByteBuffer& message);
  void Finish(const absl::Status& status);
  // Another thread will call Wake once.
  void ExpectWake() { Expect(woken_); }
  void Wake();
  // An error once the call is cancelled or past its deadline.
  absl::Status CheckWanted() const;
  absl::Status WhyCancelled() const;

 private:
  void* Expect(Event& event);
  void* ExpectSent(Event& event);
  void NoteCancelled();

  grpc::ServerCompletionQueue& queue_;
  std::list<Call>::iterator place_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  std::atomic<bool> cancelled_ = false;
  std::optional<Clock::time_point> sending_since_;
  Clock::duration delayed_stop_by_{};

  // Keeps the loop from ending the call while another thread is still inside Wake.
  std::mutex wake_mutex_;
  grpc::Alarm alarm_;

  int events_due_ = 0;
  Event arrived_{*this, Happening::kArrived};
  Event read_{*this, Happening::kRead};
  Event written_{*this, Happening::kWritten};
  Event finished_{*this, Happening::kFinished};
  Event woken_{*this, Happening::kWoken};
  Event closed_{*this, Happening::kClosed};

  std::unique_ptr<Handler> handler_;
};

grpc::Status ToGrpc(const absl::Status& status);
grpc::ByteBuffer ToBytes(const google::protobuf::MessageLite& message);
// Frees the bytes. This is a picture's one copy: from gRPC's slices into contiguous memory.
absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message);
absl::Status CheckToken(const Gate& gate, const grpc::ServerContext& context);

}  // namespace spotter::server
