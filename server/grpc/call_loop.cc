#include "server/grpc/call_loop.h"

#include <thread>
#include <utility>

#include "kernels/status.h"
#include "proto/limits.h"

namespace spotter::server {
namespace {

constexpr char kDetect[] = "/spotter.v1.DetectionService/Detect";
constexpr char kDetectStream[] = "/spotter.v1.DetectionService/DetectStream";
constexpr char kHealthWatch[] = "/grpc.health.v1.Health/Watch";

// Longer than a sender's hiccups.
constexpr std::chrono::milliseconds kSurveyInterval{250};

}  // namespace

CallLoop::CallLoop(grpc::ServerBuilder& builder, Backend& backend, const Patience& patience)
    : around_{backend, patience,
              Intake(int64_t{backend.scheduler.limits().max_buffered_mib} << 20)},
      queue_(builder.AddCompletionQueue()) {
  builder.RegisterAsyncGenericService(&service_);
}

void CallLoop::Run() {
  AwaitCall();
  bool stopping = false;
  Call::Clock::time_point ticked_at;
  Call::Clock::time_point surveyed_at;
  while (true) {
    // An idle server does not wake.
    const gpr_timespec until = calls_.size() > 1
                                   ? gpr_time_from_millis(Call::kTick.count(), GPR_TIMESPAN)
                                   : gpr_inf_future(GPR_CLOCK_MONOTONIC);
    void* tag = nullptr;
    bool ok = false;
    const grpc::CompletionQueue::NextStatus next =
        queue_->AsyncNext(&tag, &ok, gpr_convert_clock_type(until, GPR_CLOCK_MONOTONIC));
    if (next == grpc::CompletionQueue::SHUTDOWN) return;
    if (next == grpc::CompletionQueue::GOT_EVENT) {
      if (tag == &stop_) {
        stopping = true;
      } else {
        Dispatch(*static_cast<Call::Event*>(tag), ok);
      }
    }
    if (Call::Clock::now() - ticked_at >= Call::kTick) {
      ticked_at = Call::Clock::now();
      const bool closed = around_.backend.scheduler.closed();
      for (Call& call : calls_) call.Tick(around_.patience, closed);
    }
    if (Call::Clock::now() - surveyed_at >= kSurveyInterval) {
      surveyed_at = Call::Clock::now();
      around_.intake.Survey(CountReceivedBytes());
    }
    around_.intake.BeginReads();
    around_.backend.metrics.SetBufferedBytes(around_.intake.held_bytes());
    // gRPC aborts on an operation for a queue that has shut down, and any call may start one.
    if (stopping && calls_.empty()) queue_->Shutdown();
  }
}

void CallLoop::AwaitReplies() const {
  while (around_.open_calls > 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

void CallLoop::Stop() { stop_.Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), &stop_); }

void CallLoop::AwaitCall() {
  const auto call = calls_.emplace(calls_.end(), *queue_);
  call->Await(service_, call);
}

void CallLoop::Dispatch(const Call::Event& event, bool ok) {
  Call& call = event.call;
  if (event.happening == Call::Happening::kArrived && ok) {
    AwaitCall();
    absl::StatusOr<std::unique_ptr<Call::Handler>> handler = HandlerFor(call);
    if (handler.ok()) {
      call.Serve(*std::move(handler));
    } else {
      if (!absl::IsUnimplemented(handler.status()))
        around_.backend.metrics.RecordRequest(handler.status().code(), {});
      call.Finish(handler.status());
    }
  }
  if (!call.Handle(event.happening, ok)) calls_.erase(call.place());
}

absl::StatusOr<std::unique_ptr<Call::Handler>> CallLoop::HandlerFor(Call& call) {
  const std::string& method = call.context().method();
  const auto connection = around_.intake.Join(call.context().peer());
  if (method == kHealthWatch) return ServeHealthWatch(call, around_);
  if (method != kDetect && method != kDetectStream) return Unsupported("no such method");
  SPOTTER_RETURN_IF_ERROR(CheckToken(around_.backend.gate, call.context()));
  const bool streams = method == kDetectStream;
  SPOTTER_ASSIGN_OR_RETURN(Scheduler::Ticket ticket, streams
                                                         ? around_.backend.scheduler.AdmitStream()
                                                         : Admit(call, *connection));
  return (streams ? ServeDetectStream : ServeDetect)(call, around_, std::move(ticket));
}

absl::StatusOr<Scheduler::Ticket> CallLoop::Admit(const Call& call,
                                                  const Intake::Connection& connection) {
  // The calls of one connection are one caller.
  const std::string caller = call.context().peer();
  const Intake& intake = around_.intake;
  if (intake.held_bytes() + int64_t{kMaxRequestBytes} > intake.limit() &&
      connection.held_bytes > kWindowBytes) {
    return intake.Full();
  }
  absl::StatusOr<Scheduler::Ticket> ticket = around_.backend.scheduler.Admit(caller);
  if (!absl::IsResourceExhausted(ticket.status()) || !EvictSlowSender()) return ticket;
  return around_.backend.scheduler.Admit(caller);
}

// Slow senders may keep half of the places of a full server. The oldest keep them: were those
// evicted, a crowded link would never see an upload through.
bool CallLoop::EvictSlowSender() {
  int slow = 0;
  Call::Handler* newest = nullptr;
  for (const Call& call : calls_) {
    if (call.handler() == nullptr || !call.handler()->IsSlowToSend()) continue;
    ++slow;
    newest = call.handler();
  }
  if (newest == nullptr || slow <= around_.backend.scheduler.capacity() / 2) return false;
  newest->Evict();
  return true;
}

}  // namespace spotter::server
