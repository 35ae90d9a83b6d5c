// DetectStream. A stream has at most one frame running, one waiting and one on its way in.

#include <deque>
#include <random>
#include <utility>

#include "engine/detect/text.h"
#include "kernels/status.h"
#include "proto/limits.h"
#include "server/grpc/frame_header.h"
#include "server/grpc/handlers.h"

namespace spotter::server {
namespace {

using Clock = Call::Clock;

// Replies keep their order, so those of skipped frames pile up behind a frame that is running, or
// behind a client that does not read. With this many, nothing more is read.
constexpr size_t kMaxOwedReplies = 1024;
// Results may be large. With this many unsent, nothing more is read either.
constexpr int kMaxUnsentResults = 2;

// With the jitter that gRPC gives connections, so that cameras do not all come back at once.
Clock::time_point RetirementTime(const Limits& limits) {
  if (limits.max_connection_age_s == 0) return Clock::time_point::max();
  std::random_device random;
  return Clock::now() + std::chrono::milliseconds(limits.max_connection_age_s) *
                            std::uniform_int_distribution(900, 1100)(random);
}

class DetectStream final : public Call::Handler, Scheduler::Job {
 public:
  DetectStream(Call& call, Backend& backend, Scheduler::Ticket ticket)
      : call_(call), backend_(backend), ticket_(std::move(ticket)) {
    Advance();
  }

 private:
  struct Reply {
    grpc::ByteBuffer bytes;  // Not valid until the frame's outcome is known.
    bool is_result = false;
  };

  struct Frame {
    std::optional<Intake::Claim> claim;
    grpc::ByteBuffer bytes;
    FrameHeader header;
    Clock::time_point arrived_at;
    Reply* reply = nullptr;
  };

  // Begins whatever the stream's state allows.
  void Advance() {
    if (ended_) return;
    std::unique_lock lock(mutex_);
    const bool submits = waiting_ != nullptr && !submitted_;
    // A frame that nothing can replace makes room at once, so the next arrives while it runs.
    if (submits && waiting_->header.keep) running_ = std::move(waiting_);
    const bool has_room = waiting_ == nullptr || !waiting_->header.keep;
    lock.unlock();
    if (submits) {
      submitted_ = true;
      call_.ExpectWake();
      backend_.scheduler.Submit(ticket_, *this);
    }
    if (!writing_ && !replies_.empty() && replies_.front().bytes.Valid()) {
      writing_ = true;
      call_.Write(replies_.front().bytes);
    }
    if (const std::optional<absl::Status> end = ReasonToEnd()) {
      if (replies_.empty()) End(*end);
    } else if (arriving_ == nullptr && has_room && replies_.size() < kMaxOwedReplies &&
               unsent_results_ < kMaxUnsentResults) {
      arriving_ = std::make_unique<Frame>();
      arriving_->claim.emplace(
          intake_, *connection_, Intake::Kind::kStream, expected_bytes_,
          [this] { call_.Read(arriving_->bytes); },
          [this](const absl::Status& status) { EndInput(status); });
    }
  }

  std::optional<absl::Status> ReasonToEnd() const {
    if (ending_) return ending_;
    if (backend_.scheduler.closed()) return Stopping();
    if (Clock::now() < retires_at_) return std::nullopt;
    return absl::UnavailableError("the stream has reached its maximum age: open another");
  }

  void OnRead(bool ok) override {
    std::unique_ptr<Frame> frame = std::move(arriving_);
    if (ended_ || ending_) return;
    if (!ok) return EndInput(absl::OkStatus());
    Accept(std::move(frame));
    Advance();
  }

  // The stream ends with this, once the frames that it has taken are answered.
  void EndInput(const absl::Status& status) {
    if (ending_) return;
    if (!status.ok()) backend_.metrics.RecordRequest(status.code(), {});
    ending_ = status;
    Advance();
  }

  void Accept(std::unique_ptr<Frame> frame) {
    const size_t size = frame->bytes.Length();
    // A camera's next frame will be much like its last.
    expected_bytes_ = static_cast<int64_t>(std::min(size, kMaxRequestBytes));
    frame->claim->Arrived(static_cast<int64_t>(size));
    frame->arrived_at = Clock::now();
    frame->reply = &replies_.emplace_back();
    absl::Status status = SkimFrameHeader(frame->bytes, frame->header);
    status.Update(CheckRequestSize(size));
    if (!status.ok()) return Fail(*frame, status);

    // Were waiting frames to fill the memory, no newer ones could be read, and all would grow old.
    const bool crowded = !frame->header.keep && size > kWindowBytes &&
                         intake_.held_bytes() > intake_.limit() / 2 + expected_bytes_;
    std::unique_lock lock(mutex_);
    const bool replaces = waiting_ != nullptr;
    if (replaces || !crowded) waiting_.swap(frame);
    lock.unlock();
    if (frame == nullptr) return;
    v1::DetectStreamResponse response;
    response.mutable_skipped()->set_reason(replaces ? "a newer frame arrived"
                                                    : "other frames fill the server's memory");
    frame->reply->bytes = Serialize(*frame, response);
    backend_.metrics.RecordFrame(frame->header.frame, FrameOutcome::kSkipped);
  }

  void OnWoken() override {
    submitted_ = false;
    // No worker is in this stream now. One that found it cancelled took no frame.
    const std::unique_ptr<Frame> frame = std::move(running_ != nullptr ? running_ : waiting_);
    if (frame != nullptr && outcome_.ok()) {
      *frame->reply = {result_, /*is_result=*/true};
      result_.Clear();
      ++unsent_results_;
      backend_.metrics.RecordRequest(outcome_.code(), Clock::now() - frame->arrived_at);
      backend_.metrics.RecordFrame(frame->header.frame, FrameOutcome::kDetected);
    } else if (frame != nullptr) {
      Fail(*frame, outcome_);
    }
    if (ended_) waiting_.reset();
    Advance();
  }

  void OnWritten(bool ok) override {
    writing_ = false;
    if (replies_.front().is_result) --unsent_results_;
    replies_.pop_front();
    if (!ok) return OnCancelled();
    Advance();
  }

  void OnTick() override { Advance(); }

  void OnFinished(bool /*ok*/) override { ticket_.reset(); }

  void OnCancelled() override {
    StopWork();
    ticket_.reset();
  }

  void End(const absl::Status& status) {
    StopWork();
    // A client that has ended its stream may open the next at once. A stop waits for the status.
    if (status.ok()) ticket_.reset();
    call_.Finish(status);
  }

  void StopWork() {
    ended_ = true;
    if (arriving_ != nullptr) arriving_->claim.reset();
    if (!submitted_) waiting_.reset();
  }

  void Fail(const Frame& frame, const absl::Status& status) const {
    v1::DetectStreamResponse response;
    response.mutable_error()->set_code(static_cast<int32_t>(status.code()));
    response.mutable_error()->set_message(Printable(ToGrpc(status).error_message()));
    frame.reply->bytes = Serialize(frame, response);
    backend_.metrics.RecordRequest(status.code(), {});
    backend_.metrics.RecordFrame(frame.header.frame, FrameOutcome::kFailed);
  }

  static grpc::ByteBuffer Serialize(const Frame& frame, v1::DetectStreamResponse& response) {
    *response.mutable_frame() = frame.header.frame;
    return ToBytes(response);
  }

  // The Job, on a worker.

  absl::Status CheckWanted() const override { return call_.CheckWanted(); }

  absl::Status Run(const Scheduler::Turn& turn) override {
    std::unique_lock lock(mutex_);
    // Only now is it settled which frame is the newest.
    if (running_ == nullptr) running_ = std::move(waiting_);
    Frame& frame = *running_;
    lock.unlock();
    const Clock::duration queued = Clock::now() - frame.arrived_at;
    v1::DetectStreamRequest request;
    SPOTTER_RETURN_IF_ERROR(Parse(frame.bytes, request));
    v1::DetectStreamResponse response;
    SPOTTER_ASSIGN_OR_RETURN(
        *response.mutable_result(),
        backend_.api.Detect(request.request(), {turn.workspace, queued, turn.check_wanted}));
    result_ = Serialize(frame, response);
    return absl::OkStatus();
  }

  void Finish(absl::Status status) override {
    outcome_ = std::move(status);
    call_.Wake();
  }

  Call& call_;
  Backend& backend_;
  Intake& intake_ = backend_.reception.intake();
  Scheduler::Ticket ticket_;
  const Clock::time_point retires_at_ = RetirementTime(backend_.scheduler.limits());
  const std::shared_ptr<Intake::Connection> connection_ = intake_.Join(call_.context().peer());
  std::unique_ptr<Frame> arriving_;
  int64_t expected_bytes_ = kMaxRequestBytes;
  std::deque<Reply> replies_;  // One for each frame that has not been answered, oldest first.
  int unsent_results_ = 0;
  bool submitted_ = false;
  bool writing_ = false;
  std::optional<absl::Status> ending_;
  bool ended_ = false;

  // While submitted, these two are shared with a worker.
  std::mutex mutex_;
  std::unique_ptr<Frame> waiting_;
  std::unique_ptr<Frame> running_;
  // The worker's, until it wakes the loop.
  grpc::ByteBuffer result_;
  absl::Status outcome_;
};

}  // namespace

std::unique_ptr<Call::Handler> ServeDetectStream(Call& call, Backend& backend,
                                                 Scheduler::Ticket ticket) {
  return std::make_unique<DetectStream>(call, backend, std::move(ticket));
}

}  // namespace spotter::server
