#include "clients/cli/video/annotated.h"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>

#include "clients/cli/drawing/boxes.h"

namespace spotter::cli::video {
namespace {

// A longer one is an outage, or a clock that was set.
constexpr double kLongestPauseSeconds = 60;

std::optional<Codec> CodecOf(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension == ".mp4" || extension == ".mkv") return Codec::kH264;
  return extension == ".avi" ? std::optional(Codec::kMotionJpeg) : std::nullopt;
}

}  // namespace

bool AnnotatedVideo::CanWrite(const std::filesystem::path& path) {
  return CodecOf(path).has_value();
}

AnnotatedVideo::AnnotatedVideo(const Module& module, std::filesystem::path path, double fps)
    : module_(module), path_(std::move(path)), fps_(fps) {}

absl::Status AnnotatedVideo::Add(Bitmap frame, double seconds, const v1::DetectResponse& boxes) {
  if (writer_ == nullptr) {
    const std::optional<Codec> codec = CodecOf(path_);
    if (!codec) return Failure();
    last_seconds_ = seconds;
    std::error_code ignored;  // Writing fails too, then.
    std::filesystem::create_directories(path_.parent_path(), ignored);
    writer_ = module_.create(std::filesystem::absolute(path_, ignored), *codec, fps_, frame.width,
                             frame.height);
    if (writer_ == nullptr) return Failure();
  }
  if (absl::Status drawn = DrawBoxes(boxes, frame); !drawn.ok()) return drawn;
  position_ +=
      std::clamp(seconds - std::exchange(last_seconds_, seconds), 0.0, kLongestPauseSeconds);
  return writer_->Write(frame, position_) ? absl::OkStatus() : Failure();
}

absl::Status AnnotatedVideo::Close() {
  return writer_ == nullptr || writer_->Close() ? absl::OkStatus() : Failure();
}

absl::Status AnnotatedVideo::Failure() const {
  return absl::DataLossError("cannot write " + path_.string());
}

}  // namespace spotter::cli::video
