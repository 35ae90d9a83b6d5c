#include "clients/cpp/stream.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "clients/cpp/connection.h"
#include "proto/limits.h"

namespace spotter {
namespace {

using Clock = Connection::Clock;
using Reply = v1::DetectStreamResponse;

// The newest unanswered frames are kept, to be sent again. A recording has no more on its way.
constexpr size_t kKeptFrames = 4;
// A camera has, so that a server which is slow to give it a turn then finds a fresh frame.
constexpr size_t kCameraWindow = 64;
// The replies to skipped frames wait for those before them. With this many, even a camera waits.
constexpr size_t kMaxOwedReplies = 10'000;

struct Frame {
  v1::FrameInfo info;
  grpc::ByteBuffer bytes;  // While it may have to be sent.
  Clock::time_point given_at = Clock::now();
  bool answered = false;
  Reply reply;
};

void Answer(Frame& frame, Reply reply) {
  frame.answered = true;
  frame.reply = std::move(reply);
  frame.bytes.Clear();
}

Reply ErrorReply(const v1::FrameInfo& info, const absl::Status& status) {
  Reply reply;
  *reply.mutable_frame() = info;
  reply.mutable_error()->set_code(status.raw_code());
  reply.mutable_error()->set_message(std::string(status.message()));
  return reply;
}

Reply SkipReply(const v1::FrameInfo& info) {
  Reply reply;
  *reply.mutable_frame() = info;
  reply.mutable_skipped()->set_reason("a newer frame came before this one could be sent");
  return reply;
}

// `refusal` is why no frame can be sent, if that is so.
Frame ToFrame(const v1::DetectRequest& request, bool keep, absl::Status refusal) {
  Frame frame = {request.frame()};
  v1::DetectStreamRequest envelope;
  envelope.set_keep_every_frame(keep);
  // Lent, and only read, which spares a copy of the picture.
  envelope.unsafe_arena_set_allocated_request(const_cast<v1::DetectRequest*>(&request));
  refusal.Update(CheckRequestSize(envelope.ByteSizeLong()));
  if (refusal.ok()) {
    frame.bytes = Serialize(envelope);
  } else {
    Answer(frame, ErrorReply(frame.info, refusal));
  }
  envelope.unsafe_arena_release_request();
  return frame;
}

}  // namespace

// The user's threads only add frames and wait. All else happens on the connection's thread.
class Stream::State {
 public:
  State(std::shared_ptr<Connection> connection, OnReply on_reply, StreamOptions options)
      : connection_(std::move(connection)), on_reply_(std::move(on_reply)), options_(options) {}

  ~State() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    if (call_ != nullptr) call_->context.TryCancel();
    for (Timer* timer : {&rest_, &watchdog_}) {
      if (timer->done.pending) timer->alarm.Cancel();
    }
    changed_.wait(lock, [this] { return operations_ == 0; });
  }

  void Send(const v1::DetectRequest& request) {
    Frame frame = ToFrame(request, options_.keep_every_frame, connection_->token_status());
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return HasRoom(); });
    Frame& added = frames_.emplace_back(std::move(frame));
    if (!added.answered) {
      if (waiting_ != nullptr) Answer(*waiting_, SkipReply(waiting_->info));
      waiting_ = &added;
    }
    Set(wake_, {});
  }

  void Flush() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return AllDelivered(); });
  }

  bool WaitForRoom(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, After(Clock::now(), patience), [this] { return HasRoom(); });
  }

  bool WaitForReplies(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, After(Clock::now(), patience),
                               [this] { return AllDelivered(); });
  }

 private:
  struct Operation {
    Operation(State& state, void (State::*handler)(bool) = nullptr)
        : completion([this, &state, handler](bool ok) { state.Complete(*this, handler, ok); }) {}

    Completion completion;
    bool pending = false;
  };

  struct Timer {
    Operation done;
    grpc::Alarm alarm;
  };

  struct Call {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<grpc::ByteBuffer, Reply>> stream;
    Reply incoming;
    grpc::Status status;
    size_t written = 0;  // The frames of the window that it has been given.
    bool writable = false;
    bool has_answered = false;
    bool abandoned = false;
    bool finished = false;
  };

  void* Begin(Operation& operation) {
    operation.pending = true;
    ++operations_;
    return &operation.completion;
  }

  void Set(Timer& timer, Clock::time_point time) {
    if (!timer.done.pending) timer.alarm.Set(&queue_, ToGrpc(time), Begin(timer.done));
  }

  void Complete(Operation& operation, void (State::*handler)(bool), bool ok) {
    std::unique_lock lock(mutex_);
    operation.pending = false;
    if (!closing_) {
      if (handler != nullptr) (this->*handler)(ok);
      Advance();
      Deliver(lock);
    }
    --operations_;
    changed_.notify_all();
  }

  bool HasRoom() const {
    return frames_.size() < kMaxOwedReplies && (!options_.keep_every_frame || waiting_ == nullptr);
  }
  bool AllDelivered() const { return frames_.empty() && !delivering_; }
  bool AllAnswered() const { return window_.empty() && waiting_ == nullptr; }

  // Begins whatever the state allows.
  void Advance() {
    if (call_ != nullptr && call_->finished && !write_.pending) EndCall();
    if (AllAnswered()) return;
    Set(watchdog_, Deadline());
    if (call_ == nullptr) {
      if (!rest_.done.pending) OpenCall();
    } else if (call_->writable && !write_.pending) {
      if (call_->written == window_.size()) AdmitWaitingFrame();
      if (call_->written < window_.size())
        call_->stream->Write(window_[call_->written++]->bytes, Begin(write_));
    }
  }

  void AdmitWaitingFrame() {
    const size_t most = options_.keep_every_frame ? kKeptFrames : kCameraWindow;
    if (waiting_ == nullptr || window_.size() >= most) return;
    if (window_.size() >= kKeptFrames) window_[window_.size() - kKeptFrames]->bytes.Clear();
    window_.push_back(std::exchange(waiting_, nullptr));
  }

  void OpenCall() {
    for (; !window_.empty() && !window_.front()->bytes.Valid(); window_.pop_front()) {
      Answer(*window_.front(), SkipReply(window_.front()->info));
    }
    call_ = std::make_unique<Call>();
    connection_->Authorize(call_->context);
    call_->stream = connection_->Stub<Reply>().PrepareCall(&call_->context,
                                                           MethodPath("DetectStream"), &queue_);
    call_->stream->StartCall(Begin(start_));
  }

  void OnStarted(bool ok) {
    call_->writable = ok && !call_->abandoned;
    call_->stream->Read(&call_->incoming, Begin(read_));
  }

  void OnWritten(bool ok) { call_->writable &= ok; }

  void OnRead(bool ok) {
    if (!ok) {
      call_->writable = false;
      return call_->stream->Finish(&call_->status, Begin(finish_));
    }
    if (call_->written > 0) {
      --call_->written;
      Answer(*window_.front(), std::move(call_->incoming));
      window_.pop_front();
      call_->has_answered = true;
      connection_->NoteAnswer();
      retries_ = {};
      last_failure_ = absl::OkStatus();
    }
    call_->stream->Read(&call_->incoming, Begin(read_));
  }

  void OnFinished(bool /*ok*/) { call_->finished = true; }

  void EndCall() {
    const std::unique_ptr<Call> call = std::move(call_);
    if (call->abandoned || AllAnswered()) return;
    const absl::Status status = call->status.ok()
                                    ? absl::UnavailableError("the server ended the stream")
                                    : FromGrpc(call->status);
    // A proxy may end a good stream with any code. A full server may yet be closing our last one.
    const bool hopeful =
        call->has_answered || Retries::MayHelp(status) || absl::IsResourceExhausted(status);
    const auto next = hopeful ? retries_.Next(*connection_) : std::nullopt;
    if (!next) return FailAll(status);
    last_failure_ = status;
    Set(rest_, *next);
  }

  // Only while a frame is unanswered.
  Clock::time_point Deadline() const {
    return After(std::max(frames_.front().given_at, replied_at_), connection_->options().timeout);
  }

  void OnWatchdog(bool /*ok*/) {
    if (AllAnswered() || Clock::now() < Deadline()) return;
    // A server that has been refusing all along is not a slow one.
    const bool refusing = !last_failure_.ok() && (call_ == nullptr || !call_->writable);
    FailAll(refusing
                ? last_failure_
                : absl::DeadlineExceededError(absl::StrCat(
                      "no reply within ", connection_->options().timeout.count() / 1e3, " s")));
    if (call_ == nullptr) return;
    call_->abandoned = true;
    call_->writable = false;
    call_->written = 0;
    call_->context.TryCancel();
  }

  // Frames that were skipped meanwhile fail too, or an outage would pass for a busy server.
  void FailAll(const absl::Status& status) {
    for (Frame& frame : frames_) {
      if (!frame.answered || frame.reply.has_skipped())
        Answer(frame, ErrorReply(frame.info, status));
    }
    window_.clear();
    waiting_ = nullptr;
    retries_ = {};
    last_failure_ = absl::OkStatus();
  }

  void Deliver(std::unique_lock<std::mutex>& lock) {
    while (!closing_ && !frames_.empty() && frames_.front().answered && MayDeliverFront()) {
      const Frame frame = std::move(frames_.front());
      frames_.pop_front();
      delivering_ = true;
      changed_.notify_all();
      lock.unlock();
      on_reply_(frame.reply);
      lock.lock();
      delivering_ = false;
      replied_at_ = Clock::now();
    }
  }

  // While no call takes frames, it is not yet known whether those that were replaced have failed.
  // Their replies must not pass for signs of life either.
  bool MayDeliverFront() const {
    return !frames_.front().reply.has_skipped() || (call_ != nullptr && call_->has_answered) ||
           AllAnswered();
  }

  const std::shared_ptr<Connection> connection_;
  grpc::CompletionQueue& queue_ = connection_->queue();
  const OnReply on_reply_;
  const StreamOptions options_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Frame> frames_;   // All whose replies are owed, oldest first.
  std::deque<Frame*> window_;  // Those that were written, to any call, and are unanswered.
  Frame* waiting_ = nullptr;   // The one that is next to enter the window.
  Clock::time_point replied_at_;
  bool delivering_ = false;
  bool closing_ = false;

  std::unique_ptr<Call> call_;
  Retries retries_;
  absl::Status last_failure_;  // Of those that are being retried.
  int operations_ = 0;
  Operation start_{*this, &State::OnStarted};
  Operation write_{*this, &State::OnWritten};
  Operation read_{*this, &State::OnRead};
  Operation finish_{*this, &State::OnFinished};
  Timer wake_{{*this}};
  Timer rest_{{*this}};
  Timer watchdog_{{*this, &State::OnWatchdog}};
};

Stream::Stream(std::shared_ptr<Connection> connection, OnReply on_reply, StreamOptions options)
    : state_(std::make_unique<State>(std::move(connection), std::move(on_reply), options)) {}
Stream::~Stream() = default;
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;

void Stream::Send(const v1::DetectRequest& frame) { state_->Send(frame); }
void Stream::Flush() { state_->Flush(); }
bool Stream::WaitForRoom(std::chrono::milliseconds patience) {
  return state_->WaitForRoom(patience);
}
bool Stream::WaitForReplies(std::chrono::milliseconds patience) {
  return state_->WaitForReplies(patience);
}

}  // namespace spotter
