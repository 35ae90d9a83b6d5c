#include "clients/cli/video/module.h"

#include <iostream>
#include <utility>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>

namespace spotter::cli::video {
namespace {

// A camera that is silent for this long counts as lost.
constexpr int kPatienceMs = 10'000;

// OpenCV reports some failures by throwing.
template <typename Work>
auto OrNothing(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception&) {
    return {};
  }
}

cv::Mat ViewOf(const Bitmap& bitmap) {
  return {bitmap.height, bitmap.width, CV_8UC3, const_cast<Rgb*>(bitmap.pixels.data())};
}

std::optional<Bitmap> FromBgr(const cv::Mat& bgr) {
  if (bgr.empty() || bgr.type() != CV_8UC3) return std::nullopt;
  Bitmap bitmap{bgr.cols, bgr.rows};
  cv::cvtColor(bgr, ViewOf(bitmap), cv::COLOR_BGR2RGB);
  return bitmap;
}

class CaptureReader final : public Reader {
 public:
  static std::unique_ptr<Reader> Open(const std::string& name, cv::VideoCaptureAPIs api,
                                      const std::vector<int>& settings) {
    auto reader = std::make_unique<CaptureReader>();
    if (!OrNothing([&] { return reader->capture_.open(name, api, settings); })) return nullptr;
    return reader;
  }

  std::optional<Bitmap> Read() override {
    return OrNothing([this] { return capture_.read(bgr_) ? FromBgr(bgr_) : std::nullopt; });
  }
  double Seconds() const override { return capture_.get(cv::CAP_PROP_POS_MSEC) / 1e3; }
  double Fps() const override {
    const double fps = capture_.get(cv::CAP_PROP_FPS);
    return fps > 0 && fps <= 1000 ? fps : 0;  // Some cameras give RTP's clock rate.
  }
  int64_t FrameCount() const override {
    const double count = capture_.get(cv::CAP_PROP_FRAME_COUNT);
    return count > 0 && count < 1e12 ? static_cast<int64_t>(count) : 0;
  }

 private:
  cv::VideoCapture capture_;
  cv::Mat bgr_;
};

std::unique_ptr<Reader> OpenDevice(const std::string& path) {
  return CaptureReader::Open(path, cv::CAP_V4L2, {});
}

// FFmpeg alone: the other back ends would print the address as they refuse it.
std::unique_ptr<Reader> OpenFileOrUrl(const std::string& name) {
  return CaptureReader::Open(
      name, cv::CAP_FFMPEG,
      {cv::CAP_PROP_OPEN_TIMEOUT_MSEC, kPatienceMs, cv::CAP_PROP_READ_TIMEOUT_MSEC, kPatienceMs});
}

class FileWriter final : public Writer {
 public:
  // The codecs take even sides only.
  FileWriter(std::string path, int width, int height)
      : path_(std::move(path)), size_(width + width % 2, height + height % 2) {}

  bool Open(const char* fourcc, double fps) {
    const int codec = cv::VideoWriter::fourcc(fourcc[0], fourcc[1], fourcc[2], fourcc[3]);
    return OrNothing([&] { return writer_.open(path_, cv::CAP_FFMPEG, codec, fps, size_); });
  }

  void Write(const Bitmap& frame) override {
    cv::resize(ViewOf(frame), bgr_, size_);
    cv::cvtColor(bgr_, bgr_, cv::COLOR_RGB2BGR);
    writer_.write(bgr_);
    ++frames_;
  }

  // OpenCV keeps quiet about a full disk.
  bool Close() override {
    writer_.release();
    cv::VideoCapture written(path_, cv::CAP_FFMPEG);
    written.set(cv::CAP_PROP_FORMAT, -1);  // Packets, which are not decoded.
    int64_t frames = 0;
    while (written.grab()) ++frames;
    return frames == frames_;
  }

 private:
  std::string path_;
  cv::Size size_;
  cv::VideoWriter writer_;
  cv::Mat bgr_;
  int64_t frames_ = 0;
};

std::unique_ptr<Writer> Create(const std::string& path, const char* fourcc, double fps, int width,
                               int height) {
  auto writer = std::make_unique<FileWriter>(path, width, height);
  if (!writer->Open(fourcc, fps)) return nullptr;
  return writer;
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
