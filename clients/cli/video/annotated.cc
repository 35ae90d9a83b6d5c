#include "clients/cli/video/annotated.h"

#include <utility>

#include <absl/strings/ascii.h>

#include "clients/cli/drawing/boxes.h"

namespace spotter::cli::video {
namespace {

constexpr double kUsualFps = 25;

const char* CodecOf(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension == ".mp4" || extension == ".mkv") return "avc1";
  return extension == ".avi" ? "MJPG" : nullptr;
}

}  // namespace

bool AnnotatedVideo::CanWrite(const std::filesystem::path& path) {
  return CodecOf(path) != nullptr;
}

AnnotatedVideo::AnnotatedVideo(const Module& module, std::filesystem::path path, double fps)
    : module_(module), path_(std::move(path)), fps_(fps > 0 ? fps : kUsualFps) {}

absl::Status AnnotatedVideo::Add(Bitmap frame, const v1::DetectResponse& boxes) {
  if (writer_ == nullptr) {
    std::error_code ignored;  // Writing fails too, then.
    std::filesystem::create_directories(path_.parent_path(), ignored);
    writer_ = module_.create(std::filesystem::absolute(path_, ignored), CodecOf(path_), fps_,
                             frame.width, frame.height);
    if (writer_ == nullptr) return Failure();
  }
  if (absl::Status drawn = DrawBoxes(boxes, frame); !drawn.ok()) return drawn;
  writer_->Write(frame);
  return absl::OkStatus();
}

absl::Status AnnotatedVideo::Close() {
  return writer_ == nullptr || writer_->Close() ? absl::OkStatus() : Failure();
}

absl::Status AnnotatedVideo::Failure() const {
  return absl::DataLossError("cannot write " + path_.string());
}

}  // namespace spotter::cli::video
