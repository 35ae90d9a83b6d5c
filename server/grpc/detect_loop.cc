#include "server/grpc/detect_loop.h"

#include <atomic>
#include <mutex>
#include <utility>

#include <grpcpp/impl/codegen/proto_utils.h>

#include "kernels/status.h"
#include "proto/limits.h"

namespace spotter::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr char kDetectMethod[] = "/spotter.v1.DetectionService/Detect";

// How often stalled calls are looked for, while any call waits for its client.
constexpr std::chrono::milliseconds kTick{100};

// A client gives up by its own clock, a little before the deadline as the server sees it.
constexpr std::chrono::milliseconds kDeadlineSkew{20};

// A status travels as a header, up to three bytes for one, and clients refuse headers over 8 KiB.
constexpr size_t kMaxStatusMessage = 2000;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxStatusMessage))};
}

}  // namespace

// One call: arrived, received, computed, sent. It lives until its last event has come.
class DetectLoop::Call final : public Scheduler::Job {
 public:
  explicit Call(DetectLoop& loop) : loop_(loop) {}

  // `self` is this call's place in the loop's `others_`.
  void Await(Calls::iterator self) {
    self_ = self;
    context_.AsyncNotifyWhenDone(&closed_);
    loop_.service_.RequestCall(&context_, &stream_, loop_.queue_.get(), loop_.queue_.get(),
                               Expect(arrived_));
  }

  static void Dispatch(void* tag, bool ok) {
    const auto [call, handler] = *static_cast<Event*>(tag);
    (call->*handler)(ok);
    if (--call->events_due_ == 0) call->list_->erase(call->self_);
  }

  // For how long the call has been in its present list.
  Clock::duration waited() const { return Clock::now() - listed_at_; }

  void Reply(const absl::Status& status) {
    loop_.backend_.metrics.RecordRequest(status.code(), Clock::now() - arrived_at_);
    Send(status);
  }

  void Cancel() {
    MoveTo(loop_.others_);
    context_.TryCancel();
  }

 private:
  struct Event {
    Call* call;
    void (Call::*handler)(bool ok);
  };

  void* Expect(Event& event) {
    ++events_due_;
    return &event;
  }

  void MoveTo(Calls& list) {
    list.splice(list.end(), *std::exchange(list_, &list), self_);
    listed_at_ = Clock::now();
  }

  void OnArrived(bool ok) {
    if (!ok) return;  // The server has shut down.
    Expect(closed_);  // It comes only for a call that arrived.
    loop_.AwaitCall();
    arrived_at_ = Clock::now();
    if (context_.method() != kDetectMethod) return Send(Unsupported("no such method"));

    absl::StatusOr<Scheduler::Ticket> ticket = loop_.Admit();
    if (!ticket.ok()) return Reply(ticket.status());
    ticket_ = *std::move(ticket);
    MoveTo(loop_.receiving_);
    stream_.Read(&request_, Expect(received_));
  }

  void OnReceived(bool ok) {
    if (ticket_ == nullptr) return;  // It came too late, and has had its answer.
    if (!ok) {
      // Either the client has gone or it sent nothing. Which, shows once the call has closed.
      came_empty_ = true;
      return Send(Invalid("the call ended without a request"));
    }
    if (const absl::Status size = CheckRequestSize(request_.Length()); !size.ok()) {
      request_.Clear();
      return Reply(size);
    }
    MoveTo(loop_.others_);
    Expect(computed_);
    loop_.backend_.scheduler.Submit(std::move(ticket_), *this);
  }

  void OnComputed(bool /*ok*/) {
    const std::lock_guard lock(outcome_mutex_);
    request_.Clear();
    Reply(cancelled_ ? WhyCancelled() : outcome_);
  }

  void Send(const absl::Status& status) {
    ticket_.reset();
    MoveTo(loop_.sending_);
    if (status.ok()) {
      stream_.WriteAndFinish(response_, {}, grpc::Status::OK, Expect(sent_));
    } else {
      stream_.Finish(ToGrpc(status), Expect(sent_));
    }
  }

  void OnSent(bool ok) {
    MoveTo(loop_.others_);
    if (!came_empty_) return;
    const bool gone = !ok || cancelled_;
    loop_.backend_.metrics.RecordRequest(
        gone ? WhyCancelled().code() : absl::StatusCode::kInvalidArgument, {});
  }

  void OnClosed(bool /*ok*/) { cancelled_ = context_.IsCancelled(); }

  absl::Status WhyCancelled() const {
    return std::chrono::system_clock::now() + kDeadlineSkew >= context_.deadline()
               ? absl::DeadlineExceededError("the deadline has passed")
               : absl::CancelledError("the client has cancelled the call");
  }

  // The Job, on a worker.

  absl::Status CheckWanted() const override {
    const bool expired = std::chrono::system_clock::now() >= context_.deadline();
    return cancelled_ || expired ? WhyCancelled() : absl::OkStatus();
  }

  absl::Status Run(Detector::Workspace& workspace, std::chrono::nanoseconds queued) override {
    // The picture's one copy: from gRPC's slices, which this frees, into contiguous bytes.
    v1::DetectRequest request;
    if (!grpc::SerializationTraits<v1::DetectRequest>::Deserialize(&request_, &request).ok()) {
      return Invalid("the request is not a valid spotter.v1.DetectRequest");
    }
    SPOTTER_ASSIGN_OR_RETURN(const v1::DetectResponse response,
                             loop_.backend_.api.Detect(request, workspace, queued));
    const grpc::Slice bytes(response.SerializeAsString());
    response_ = grpc::ByteBuffer(&bytes, 1);
    return absl::OkStatus();
  }

  void Finish(absl::Status status) override {
    const std::lock_guard lock(outcome_mutex_);
    outcome_ = std::move(status);
    wake_loop_.Set(loop_.queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), &computed_);
  }

  DetectLoop& loop_;
  Calls* list_ = &loop_.others_;
  Calls::iterator self_;
  Clock::time_point arrived_at_;
  Clock::time_point listed_at_;

  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  Scheduler::Ticket ticket_;
  bool came_empty_ = false;
  std::atomic<bool> cancelled_ = false;

  // Keeps the loop from ending the call while its worker is still inside Finish.
  std::mutex outcome_mutex_;
  absl::Status outcome_;
  grpc::Alarm wake_loop_;

  int events_due_ = 0;
  Event arrived_{this, &Call::OnArrived};
  Event received_{this, &Call::OnReceived};
  Event computed_{this, &Call::OnComputed};
  Event sent_{this, &Call::OnSent};
  Event closed_{this, &Call::OnClosed};
};

DetectLoop::DetectLoop(grpc::ServerBuilder& builder, Backend& backend, const Patience& patience)
    : backend_(backend), patience_(patience), queue_(builder.AddCompletionQueue()) {
  builder.RegisterAsyncGenericService(&service_);
}

DetectLoop::~DetectLoop() = default;

void DetectLoop::Run() {
  AwaitCall();
  bool stopping = false;
  while (true) {
    const auto until = receiving_.empty() && sending_.empty()
                           ? std::chrono::system_clock::time_point::max()
                           : std::chrono::system_clock::now() + kTick;
    void* tag = nullptr;
    bool ok = false;
    const grpc::CompletionQueue::NextStatus next = queue_->AsyncNext(&tag, &ok, until);
    if (next == grpc::CompletionQueue::SHUTDOWN) return;
    if (next == grpc::CompletionQueue::GOT_EVENT) {
      if (tag == &stop_) {
        stopping = true;
      } else {
        Call::Dispatch(tag, ok);
      }
    }
    ExpireStalledCalls();
    // gRPC aborts on an operation for a queue that has shut down, and any call may start one.
    if (stopping && receiving_.empty() && sending_.empty() && others_.empty()) queue_->Shutdown();
  }
}

void DetectLoop::Stop() { stop_.Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), &stop_); }

void DetectLoop::AwaitCall() {
  const auto call = others_.emplace(others_.end(), *this);
  call->Await(call);
}

absl::StatusOr<Scheduler::Ticket> DetectLoop::Admit() {
  absl::StatusOr<Scheduler::Ticket> ticket = backend_.scheduler.Admit();
  if (!absl::IsResourceExhausted(ticket.status()) || !EvictSlowSender()) return ticket;
  return backend_.scheduler.Admit();
}

// Slow senders may keep half of the places of a full server. The oldest keep them: were those
// evicted, a crowded link would never see an upload through.
bool DetectLoop::EvictSlowSender() {
  int slow = 0;
  Call* newest = nullptr;
  for (Call& call : receiving_) {
    if (call.waited() < patience_.when_full) break;
    ++slow;
    newest = &call;
  }
  if (newest == nullptr || slow <= backend_.scheduler.capacity() / 2) return false;
  newest->Reply(
      absl::ResourceExhaustedError("the server is busy, and the request was slow to arrive"));
  return true;
}

void DetectLoop::ExpireStalledCalls() {
  while (!receiving_.empty()) {
    Call& call = receiving_.front();
    if (call.waited() >= patience_.usual) {
      call.Reply(absl::DeadlineExceededError(
          absl::StrCat("the request did not arrive within ", patience_.usual.count(), " ms")));
    } else if (call.waited() >= patience_.when_stopping && backend_.scheduler.closed()) {
      call.Reply(absl::UnavailableError("the server is stopping"));
    } else {
      break;
    }
  }
  while (!sending_.empty() && sending_.front().waited() >= patience_.usual) {
    sending_.front().Cancel();
  }
}

}  // namespace spotter::server
