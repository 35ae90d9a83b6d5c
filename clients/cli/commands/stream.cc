#include <unistd.h>

#include <algorithm>
#include <deque>
#include <iostream>
#include <mutex>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <google/protobuf/util/time_util.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/files.h"
#include "clients/cli/commands/interrupt.h"
#include "clients/cli/commands/pictures.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/commands/session.h"
#include "clients/cli/commands/status_line.h"
#include "clients/cli/video/address.h"
#include "clients/cli/video/annotated.h"
#include "clients/cli/video/feed.h"
#include "clients/cli/video/loader.h"

namespace spotter::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLookInterval(100);
// How long the frames that are on their way may take, once the user has interrupted.
constexpr std::chrono::seconds kLastWait(2);
constexpr size_t kMaxNameBytes = 128;  // What the server's metrics keep.
// Of a camera's frames that wait to be drawn. While the server is away, further ones are left out.
constexpr size_t kMaxHeldPixels = 64 << 20;

// Pixels are exact and cost no coding, but 1080p at 30 fps would overfill a gigabit link.
bool SendsRaw(const CommonArguments& common, const StreamArguments& arguments) {
  if (arguments.raw || arguments.jpeg) return arguments.raw;
  return std::ranges::any_of(std::array{"127.", "localhost:", "[::1]:", "unix:"},
                             [&](const char* start) { return common.server.starts_with(start); });
}

// The next frame would fare no better.
bool IsLasting(const absl::Status& error) {
  return absl::IsInvalidArgument(error) || absl::IsNotFound(error) ||
         absl::IsUnauthenticated(error) || absl::IsUnimplemented(error);
}

// Matches replies with their frames, and prints, draws and counts them.
class Results {
 public:
  Results(std::string name, const video::Feed& feed, bool json, StatusLine& line,
          video::AnnotatedVideo* video)
      : name_(std::move(name)), feed_(feed), json_(json), line_(line), video_(video) {}

  void Expect(video::Frame frame) {
    const std::scoped_lock lock(mutex_);
    if (video_ == nullptr || (feed_.live() && held_pixels_ > kMaxHeldPixels)) frame.bitmap = {};
    held_pixels_ += frame.bitmap.pixels.size();
    pending_.push_back({std::move(frame), Clock::now()});
  }

  // On the client's thread.
  void Take(const v1::DetectStreamResponse& reply) {
    std::unique_lock lock(mutex_);
    auto [frame, sent_at] = std::move(pending_.front());
    pending_.pop_front();
    held_pixels_ -= frame.bitmap.pixels.size();
    if (!failure_.ok()) return;
    const Clock::duration latency = Clock::now() - sent_at;
    Count(frame.sequence, reply, latency);
    lock.unlock();

    if (json_) line_.Print(ToJson({name_, frame.sequence, frame.seconds, reply, latency}));
    absl::Status status = NoteOutcome(reply);
    if (status.ok() && !frame.bitmap.pixels.empty())
      status = video_->Add(std::move(frame.bitmap), frame.seconds, boxes_);
    if (!std::cout) status.Update(absl::DataLossError("standard output is full or closed"));
    lock.lock();
    failure_ = status;
  }

  absl::Status Failure() {
    const std::scoped_lock lock(mutex_);
    return failure_;
  }

  std::string Status() {
    const std::scoped_lock lock(mutex_);
    while (!recent_.empty() && recent_.front() < Clock::now() - kRateSpan) recent_.pop_front();
    const auto total = static_cast<size_t>(feed_.frame_count());
    if (frames_ > 0 && frames_ <= total)
      return absl::StrCat(ProgressLine(frames_, total, Clock::now() - start_), ", ", latest_);
    const std::chrono::duration<double> span =
        std::min<Clock::duration>(Clock::now() - start_, kRateSpan);
    return absl::StrFormat("%s, %.1f/s, %s", Counts(), recent_.size() / span.count(),
                           recent_.empty() ? "waiting" : latest_);
  }

  std::string Summary() {
    const std::scoped_lock lock(mutex_);
    return absl::StrFormat("%s, in %.1f s", Counts(),
                           std::chrono::duration<double>(Clock::now() - start_).count());
  }

 private:
  static constexpr std::chrono::seconds kRateSpan{2};

  struct Pending {
    video::Frame frame;
    Clock::time_point sent_at;
  };

  void Count(uint64_t sequence, const v1::DetectStreamResponse& reply, Clock::duration latency) {
    frames_ = sequence + 1;
    errors_ += reply.has_error() ? 1 : 0;
    if (!reply.has_result()) return;
    ++results_;
    recent_.push_back(Clock::now());
    latest_ = absl::StrFormat("%.0f ms, %d found",
                              std::chrono::duration<double, std::milli>(latency).count(),
                              reply.result().detections_size());
  }

  std::string Counts() const {
    return absl::StrFormat("%d %s, %d skipped, %d failed", frames_,
                           frames_ == 1 ? "frame" : "frames", frames_ - results_ - errors_,
                           errors_);
  }

  // An error if the command should end. A skipped frame is drawn with the boxes of the last result.
  absl::Status NoteOutcome(const v1::DetectStreamResponse& reply) {
    if (reply.has_result()) {
      boxes_ = reply.result();
      if (std::exchange(failing_, false)) line_.PrintError("the server answers again");
    }
    if (!reply.has_error()) return absl::OkStatus();
    boxes_.Clear();
    absl::Status error(static_cast<absl::StatusCode>(reply.error().code()),
                       reply.error().message());
    if (!feed_.live() || IsLasting(error)) return error;
    if (!std::exchange(failing_, true))
      line_.PrintError(absl::StrCat("the server fails (", PlainCause(error), "); trying again"));
    return absl::OkStatus();
  }

  const std::string name_;
  const video::Feed& feed_;
  const bool json_;
  StatusLine& line_;
  video::AnnotatedVideo* const video_;
  const Clock::time_point start_ = Clock::now();
  // The client's thread's.
  v1::DetectResponse boxes_;
  bool failing_ = false;

  std::mutex mutex_;
  std::deque<Pending> pending_;
  size_t held_pixels_ = 0;
  absl::Status failure_;
  size_t frames_ = 0;
  size_t results_ = 0;
  size_t errors_ = 0;
  std::deque<Clock::time_point> recent_;  // Of the last results.
  std::string latest_;
};

// Until the source ends or the user interrupts, and all is answered; or until something fails.
absl::Status SendFrames(const Client& client, v1::DetectRequest request, bool raw,
                        uint64_t max_frames, video::Feed& feed, Results& results,
                        StatusLine& line) {
  Stream stream = client.OpenStream([&](const auto& reply) { results.Take(reply); },
                                    {.keep_every_frame = !feed.live()});
  for (uint64_t sent = 0; sent < max_frames && !Interrupted() && !feed.Ending();) {
    line.Show(results.Status());
    if (absl::Status failure = results.Failure(); !failure.ok()) return failure;
    if (!stream.WaitForRoom(kLookInterval)) continue;
    std::optional<video::Frame> frame = feed.Next(kLookInterval);
    if (!frame) continue;
    if (absl::Status set = SetPixels(frame->bitmap, raw, request); !set.ok()) return set;
    request.mutable_frame()->set_sequence(frame->sequence);
    if (feed.live()) {
      *request.mutable_frame()->mutable_capture_time() =
          google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(
              static_cast<int64_t>(frame->seconds * 1e6));
    }
    results.Expect(*std::move(frame));
    stream.Send(request);
    ++sent;
  }
  while (!Interrupted() && !stream.WaitForReplies(kLookInterval)) line.Show(results.Status());
  if (stream.WaitForReplies(kLastWait) || feed.live()) return results.Failure();
  return absl::CancelledError("stopped before the server had answered");
}

absl::Status Run(const CommonArguments& common, const StreamArguments& arguments,
                 const video::Module& module, ClientOptions options) {
  const std::string shown = video::Shown(arguments.source);
  const std::string name = arguments.name.empty() ? shown : arguments.name;
  StatusLine line;
  const absl::StatusOr<std::unique_ptr<video::Feed>> opened = video::Feed::Open(
      module, arguments.source, [&](const std::string& news) { line.PrintError(news); });
  if (!opened.ok()) return About(shown, opened.status());
  video::Feed& feed = **opened;
  // A camera has newer frames to try with. A recording should lose none.
  if (!feed.live()) options.retry_time = std::max(options.retry_time, options.timeout);

  video::AnnotatedVideo video(module, arguments.draw, feed.fps());
  Results results(name, feed, common.json || isatty(STDOUT_FILENO) == 0, line,
                  arguments.draw.empty() ? nullptr : &video);
  v1::DetectRequest request = arguments.request;
  request.mutable_frame()->set_source(ValidUtf8(name.substr(0, kMaxNameBytes)));
  CatchInterrupts();
  absl::Status status = SendFrames(Client(options), request, SendsRaw(common, arguments),
                                   arguments.max_frames, feed, results, line);
  status.Update(video.Close());
  status.Update(About(shown, feed.Ending().value_or(absl::OkStatus())));
  if (status.ok() && Interrupted() && !feed.live() && !feed.Ending())
    status = About(shown, absl::CancelledError("stopped before its end"));
  line.PrintError(absl::StrCat(name, ": ", results.Summary()));
  return status;
}

}  // namespace

ExitCode RunStream(const CommonArguments& common, const StreamArguments& arguments) {
  const std::filesystem::path outputs[] = {arguments.draw};
  absl::Status usable = CheckNoInputIsReplaced({arguments.source}, outputs, "--draw");
  if (!arguments.draw.empty() && !video::AnnotatedVideo::CanWrite(arguments.draw))
    usable = absl::InvalidArgumentError("--draw takes a name ending in .mp4, .mkv or .avi");
  if (!usable.ok()) {
    PrintError(usable.message());
    return ExitCode::kUsage;
  }
  const absl::StatusOr<const video::Module*> module = video::LoadModule();
  if (!module.ok()) return Conclude(common, module.status());
  absl::StatusOr<Session> session = OpenSession(common);
  if (!session.ok()) return ReportUnreachable(common, session.status());
  return Conclude(common, Run(common, arguments, **module, session->options));
}

}  // namespace spotter::cli
