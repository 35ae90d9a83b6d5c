#include "clients/cli/video/feed.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include <absl/strings/str_format.h>

namespace spotter::cli::video {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kReopenPause(1);

}  // namespace

absl::StatusOr<std::unique_ptr<Feed>> Feed::Open(const Module& module, const std::string& source,
                                                 Notify notify) {
  const bool url = source.contains("://");
  if (!url && access(source.c_str(), R_OK) != 0)
    return absl::ErrnoToStatus(errno, "cannot read it");
  std::error_code ignored;
  const bool device = !url && fs::is_character_file(source, ignored);
  // FFmpeg would take the start of 12:30.mp4 for a protocol.
  const std::string name = url ? source : fs::absolute(source, ignored).string();
  std::stop_source stop;
  Opener open = [&module, device, name, token = stop.get_token()] {
    return device ? module.open_device(name) : module.open_file_or_url(name, token);
  };
  std::unique_ptr<Reader> reader = open();
  if (reader == nullptr) {
    return absl::InvalidArgumentError(
        url      ? "cannot open it. Check the address, the user and the password."
        : device ? "cannot open it. It is no V4L2 camera, or another program has it."
                 : "it is not a video that FFmpeg can read");
  }
  const bool live = device || (url && reader->FrameCount() == 0);
  return std::unique_ptr<Feed>(
      new Feed(std::move(reader), live, std::move(open), std::move(notify), std::move(stop)));
}

Feed::Feed(std::unique_ptr<Reader> reader, bool live, Opener open, Notify notify,
           std::stop_source stop)
    : reader_(std::move(reader)),
      live_(live),
      open_(std::move(open)),
      notify_(std::move(notify)),
      stop_(std::move(stop)),
      thread_([this, token = stop_.get_token()] {
        live_ ? ReadCamera(token) : ReadRecording(token);
      }) {}

void Feed::ReadRecording(const std::stop_token& stop) {
  double seconds = 0;
  while (std::optional<Bitmap> bitmap = reader_->Read()) {
    // A bare stream has no times, and those of joined files start again.
    const double stated = reader_->Seconds();
    if (frames_read_ > 0) seconds = stated > seconds || fps_ == 0 ? stated : seconds + 1 / fps_;
    Offer(*std::move(bitmap), seconds, stop);
    if (stop.stop_requested()) return;
  }
  const Flaw flaw = reader_->FlawFound();
  const std::scoped_lock lock(mutex_);
  ending_ = absl::OkStatus();
  if (frames_read_ == 0 || flaw != Flaw::kNone) {
    ending_ = absl::DataLossError(absl::StrFormat("it is %s: only %d of its frames can be read",
                                                  flaw == Flaw::kCutOff ? "cut off" : "damaged",
                                                  frames_read_));
  }
  changed_.notify_all();
}

void Feed::ReadCamera(const std::stop_token& stop) {
  for (bool lost = false; !stop.stop_requested();) {
    if (std::optional<Bitmap> bitmap = reader_ != nullptr ? reader_->Read() : std::nullopt) {
      if (std::exchange(lost, false)) notify_("the camera is back");
      const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
      Offer(*std::move(bitmap), now.count(), stop);
      continue;
    }
    if (stop.stop_requested()) return;
    if (!std::exchange(lost, true)) notify_("the camera is lost; trying again");
    reader_.reset();  // A camera may serve only one at a time.
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, kReopenPause, [] { return false; });
    lock.unlock();
    if (!stop.stop_requested()) reader_ = open_();
  }
}

void Feed::Offer(Bitmap bitmap, double seconds, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [this] { return live_ || !newest_; });
  newest_ = Frame{static_cast<uint64_t>(frames_read_++), seconds, std::move(bitmap)};
  changed_.notify_all();
}

std::optional<Frame> Feed::Next(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return newest_ || ending_; });
  changed_.notify_all();
  return std::exchange(newest_, std::nullopt);
}

std::optional<absl::Status> Feed::Ending() {
  const std::scoped_lock lock(mutex_);
  return newest_ ? std::nullopt : ending_;
}

}  // namespace spotter::cli::video
