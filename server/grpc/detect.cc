// Detect. gRPC announces a unary call only once it has buffered the whole request, so this takes it
// as a stream of one message: the same on the wire, but admitted or refused before it is read.

#include <utility>

#include "kernels/status.h"
#include "proto/limits.h"
#include "server/grpc/handlers.h"

namespace spotter::server {
namespace {

using Clock = Call::Clock;

class Detect final : public Call::Handler, Scheduler::Job {
 public:
  Detect(Call& call, Surroundings& around, Scheduler::Ticket ticket)
      : call_(call), around_(around), ticket_(std::move(ticket)) {
    ++around.open_calls;
    claim_.emplace(
        around.intake, *connection_, /*for_stream=*/false, kMaxRequestBytes,
        [this] {
          reading_since_ = Clock::now();
          call_.Read(request_);
        },
        [this](const absl::Status& status) { Reply(status); });
  }

 private:
  // The ticket is ours until the request has arrived.
  bool receiving() const { return ticket_ != nullptr; }

  void OnRead(bool ok) override {
    if (!receiving()) return request_.Clear();  // It came too late, and has had its answer.
    if (!ok) {
      // Either the client has gone or it sent nothing. Which, shows once the call has closed.
      came_empty_ = true;
      return Send(Invalid("the call ended without a request"));
    }
    if (const absl::Status size = CheckRequestSize(request_.Length()); !size.ok()) {
      request_.Clear();
      return Reply(size);
    }
    claim_->Arrived(static_cast<int64_t>(request_.Length()));
    call_.ExpectWake();
    around_.backend.scheduler.Submit(std::move(ticket_), *this);
  }

  void OnWoken() override {
    request_.Clear();
    const absl::Status wanted = call_.CheckWanted();
    Reply(wanted.ok() ? outcome_ : wanted);
  }

  void OnFinished(bool ok) override {
    Close();
    if (!came_empty_) return;
    const bool gone = !ok || !call_.CheckWanted().ok();
    around_.backend.metrics.RecordRequest(
        gone ? call_.WhyCancelled().code() : absl::StatusCode::kInvalidArgument, {});
  }

  void OnCancelled() override {
    if (receiving()) Reply(call_.WhyCancelled());
    Close();
  }

  void Close() {
    if (!std::exchange(closed_, true)) --around_.open_calls;
  }

  void OnTick() override {
    const Patience& patience = around_.patience;
    if (HasReadFor(patience.usual)) {
      Reply(absl::DeadlineExceededError(
          absl::StrCat("the request did not arrive within ", patience.usual.count(), " ms")));
    } else if (HasReadFor(patience.when_stopping) && around_.backend.scheduler.closed()) {
      Reply(Stopping());
    }
  }

  bool HasReadFor(Clock::duration time) const {
    return receiving() && reading_since_ && Clock::now() - *reading_since_ >= time;
  }

  bool IsSlowToSend() const override { return HasReadFor(around_.patience.when_full); }

  void Evict() override {
    Reply(absl::ResourceExhaustedError("the server is busy, and the request was slow to arrive"));
  }

  void Reply(const absl::Status& status) {
    around_.backend.metrics.RecordRequest(status.code(), Clock::now() - arrived_at_);
    Send(status);
  }

  void Send(const absl::Status& status) {
    ticket_.reset();
    claim_.reset();
    if (!status.ok()) return call_.Finish(status);
    call_.WriteAndFinish(response_);
  }

  // The Job, on a worker.

  absl::Status CheckWanted() const override { return call_.CheckWanted(); }

  absl::Status Run(const Scheduler::Turn& turn) override {
    v1::DetectRequest request;
    SPOTTER_RETURN_IF_ERROR(Parse(request_, request));
    const absl::StatusOr<v1::DetectResponse> response = around_.backend.api.Detect(request, turn);
    around_.backend.metrics.RecordFrame(
        request.frame(), response.ok() ? FrameOutcome::kDetected : FrameOutcome::kFailed);
    if (response.ok()) response_ = ToBytes(*response);
    return response.status();
  }

  void Finish(absl::Status status) override {
    outcome_ = std::move(status);
    call_.Wake();
  }

  Call& call_;
  Surroundings& around_;
  const Clock::time_point arrived_at_ = Clock::now();
  std::optional<Clock::time_point> reading_since_;
  Scheduler::Ticket ticket_;
  const std::shared_ptr<Intake::Connection> connection_ =
      around_.intake.Join(call_.context().peer());
  std::optional<Intake::Claim> claim_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  absl::Status outcome_;
  bool came_empty_ = false;
  bool closed_ = false;
};

}  // namespace

std::unique_ptr<Call::Handler> ServeDetect(Call& call, Surroundings& around,
                                           Scheduler::Ticket ticket) {
  return std::make_unique<Detect>(call, around, std::move(ticket));
}

}  // namespace spotter::server
