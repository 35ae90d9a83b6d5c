#include "clients/cli/video/module.h"

#include <iostream>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>

#include "clients/cli/video/module/reader.h"
#include "clients/cli/video/module/writer.h"

namespace spotter::cli::video {
namespace {

// OpenCV reports some failures by throwing.
template <typename Work>
auto OrNothing(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception&) {
    return {};
  }
}

std::optional<Bitmap> FromBgr(const cv::Mat& bgr) {
  if (bgr.empty() || bgr.type() != CV_8UC3) return std::nullopt;
  Bitmap bitmap{bgr.cols, bgr.rows};
  cv::cvtColor(bgr, cv::Mat(bgr.size(), CV_8UC3, bitmap.pixels.data()), cv::COLOR_BGR2RGB);
  return bitmap;
}

class DeviceReader final : public Reader {
 public:
  bool Open(const std::string& path) {
    return OrNothing([&] { return capture_.open(path, cv::CAP_V4L2); });
  }

  std::optional<Bitmap> Read() override {
    return OrNothing([this] { return capture_.read(bgr_) ? FromBgr(bgr_) : std::nullopt; });
  }

 private:
  cv::VideoCapture capture_;
  cv::Mat bgr_;
};

std::unique_ptr<Reader> OpenDevice(const std::string& path) {
  auto reader = std::make_unique<DeviceReader>();
  if (!reader->Open(path)) return nullptr;
  return reader;
}

std::optional<Bitmap> ReadPicture(const std::string& path) {
  std::cerr.setstate(std::ios::failbit);  // OpenCV prints its own words on a damaged file.
  std::optional<Bitmap> picture = OrNothing([&] { return FromBgr(cv::imread(path)); });
  std::cerr.clear();
  return picture;
}

}  // namespace

extern "C" const Module kSpotterVideoModule = {OpenDevice, OpenFileOrUrl, Create, ReadPicture};

}  // namespace spotter::cli::video
