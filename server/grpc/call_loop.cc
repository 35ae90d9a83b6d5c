#include "server/grpc/call_loop.h"

#include <optional>
#include <utility>

#include "kernels/status.h"

namespace spotter::server {
namespace {

constexpr char kDetect[] = "/spotter.v1.DetectionService/Detect";
constexpr char kDetectStream[] = "/spotter.v1.DetectionService/DetectStream";
constexpr char kModelInfer[] = "/inference.GRPCInferenceService/ModelInfer";
constexpr char kHealthWatch[] = "/grpc.health.v1.Health/Watch";

// Longer than a sender's hiccups.
constexpr std::chrono::milliseconds kSurveyInterval{250};

}  // namespace

CallLoop::CallLoop(grpc::ServerBuilder& builder, Backend& backend)
    : backend_(backend), queue_(builder.AddCompletionQueue()) {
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
    std::optional<ReceivedBytes> received;
    if (Call::Clock::now() - surveyed_at >= kSurveyInterval) {
      surveyed_at = Call::Clock::now();
      received = CountReceivedBytes();  // Slow with many sockets, so outside the lock.
    }
    const Reception::Lock lock(backend_.reception);
    if (next == grpc::CompletionQueue::GOT_EVENT) {
      if (tag == &stop_) {
        stopping = true;
      } else {
        Dispatch(*static_cast<Call::Event*>(tag), ok);
      }
    }
    if (Call::Clock::now() - ticked_at >= Call::kTick) {
      ticked_at = Call::Clock::now();
      const bool closed = backend_.scheduler.closed();
      for (Call& call : calls_) call.Tick(backend_.reception.patience(), closed);
    }
    if (received) intake_.Survey(*received);
    // gRPC aborts on an operation for a queue that has shut down, and any call may start one.
    if (stopping && calls_.empty()) queue_->Shutdown();
  }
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
        backend_.metrics.RecordRequest(handler.status().code(), {});
      call.Finish(handler.status());
    }
  }
  if (!call.Handle(event.happening, ok)) calls_.erase(call.place());
}

absl::StatusOr<std::unique_ptr<Call::Handler>> CallLoop::HandlerFor(Call& call) {
  const std::string& method = call.context().method();
  const auto connection = intake_.Join(call.context().peer());
  if (method == kHealthWatch) return ServeHealthWatch(call, backend_);
  const auto serve = method == kDetect         ? ServeDetect
                     : method == kDetectStream ? ServeDetectStream
                     : method == kModelInfer   ? ServeModelInfer
                                               : nullptr;
  if (serve == nullptr) return Unsupported("no such method");
  SPOTTER_RETURN_IF_ERROR(CheckToken(backend_.gate, call.context()));
  // The calls of one connection are one caller.
  SPOTTER_ASSIGN_OR_RETURN(Scheduler::Ticket ticket,
                           method == kDetectStream
                               ? backend_.scheduler.AdmitStream()
                               : backend_.reception.Admit(call.context().peer(), *connection));
  return serve(call, backend_, std::move(ticket));
}

}  // namespace spotter::server
