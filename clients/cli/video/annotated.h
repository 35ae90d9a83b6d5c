#pragma once

#include <filesystem>

#include <absl/status/status.h>

#include "clients/cli/video/module.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::cli::video {

// A video file of frames with their boxes. It is made when the first frame tells its size.
class AnnotatedVideo {
 public:
  // The name's extension is one that can be written.
  static bool CanWrite(const std::filesystem::path& path);

  // `fps` is 0 if it is not known.
  AnnotatedVideo(const Module& module, std::filesystem::path path, double fps);

  // `seconds` may count from any start.
  absl::Status Add(Bitmap frame, double seconds, const v1::DetectResponse& boxes);
  absl::Status Close();

 private:
  absl::Status Failure() const;

  const Module& module_;
  std::filesystem::path path_;
  double fps_;
  double last_seconds_ = 0;
  double position_ = 0;  // In the file, of the last frame.
  std::unique_ptr<Writer> writer_;
};

}  // namespace spotter::cli::video
