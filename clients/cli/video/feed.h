#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include <absl/status/statusor.h>

#include "clients/cli/video/module.h"

namespace spotter::cli::video {

struct Frame {
  uint64_t sequence = 0;
  // From the start of a recording. For a camera, since 1970, to when it was read.
  double seconds = 0;
  Bitmap bitmap;
};

// The frames of a file, a device or an address, read on a thread of their own. A recording gives
// every frame. A camera gives its newest, so it never falls behind, and is opened again when lost.
class Feed {
 public:
  using Notify = std::function<void(const std::string& news)>;

  // No message holds a password.
  static absl::StatusOr<std::unique_ptr<Feed>> Open(const Module& module, const std::string& source,
                                                    Notify notify);

  ~Feed() { stop_.request_stop(); }

  bool live() const { return live_; }
  // 0 if they are not known. What a camera states is not believed.
  double fps() const { return fps_; }
  int64_t frame_count() const { return frame_count_; }

  // Nothing if none comes in time.
  std::optional<Frame> Next(std::chrono::milliseconds patience);
  // Set once a recording's last frame has been taken. An error if any is missing.
  std::optional<absl::Status> Ending();

 private:
  using Opener = std::function<std::unique_ptr<Reader>()>;

  Feed(std::unique_ptr<Reader> reader, bool live, Opener open, Notify notify,
       std::stop_source stop);

  void ReadRecording(const std::stop_token& stop);
  void ReadCamera(const std::stop_token& stop);
  void Offer(Bitmap bitmap, double seconds, const std::stop_token& stop);

  std::unique_ptr<Reader> reader_;
  const bool live_;
  const double fps_ = live_ ? 0 : reader_->Fps();
  const int64_t frame_count_ = live_ ? 0 : reader_->FrameCount();
  const Opener open_;
  const Notify notify_;
  std::stop_source stop_;  // Of the thread, and of its readers.
  int64_t frames_read_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Frame> newest_;
  std::optional<absl::Status> ending_;
  std::jthread thread_;
};

}  // namespace spotter::cli::video
