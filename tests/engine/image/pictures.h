#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "engine/image/picture_reader.h"
#include "tests/support/status.h"

namespace spotter::test {

inline EncodedPicture FileOf(const std::string& bytes) {
  return {{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}};
}

// The picture as BGR at `size`, or at its own size.
inline absl::StatusOr<cv::Mat> Read(PictureReader& reader, const Picture& picture,
                                    std::optional<Extent> size = {}) {
  SPOTTER_ASSIGN_OR_RETURN(const Extent own, reader.Open(picture));
  const Extent wanted = size.value_or(own);
  SPOTTER_RETURN_IF_ERROR(reader.Decode(wanted));
  cv::Mat canvas(wanted.height, wanted.width, CV_32FC3);
  cpu::Context context;
  SPOTTER_RETURN_IF_ERROR(reader.WriteCanvas({.size = own}, {wanted, wanted}, {.bgr = true},
                                             cpu::BestIsa(), context, canvas.ptr<float>()));
  canvas.convertTo(canvas, CV_8U);
  return canvas;
}

inline absl::StatusOr<cv::Mat> Read(const Picture& picture, std::optional<Extent> size = {}) {
  PictureReader reader;
  return Read(reader, picture, size);
}

// The largest difference in grey levels. Different sizes throw.
inline double Distance(const cv::Mat& a, const cv::Mat& b) { return cv::norm(a, b, cv::NORM_INF); }

inline double MeanDistance(const cv::Mat& a, const cv::Mat& b) {
  return cv::norm(a, b, cv::NORM_L1) / (a.total() * a.channels());
}

inline cv::Mat Converted(const cv::Mat& pixels, int conversion) {
  cv::Mat converted;
  cv::cvtColor(pixels, converted, conversion);
  return converted;
}

inline cv::Mat Imdecode(const std::string& file, int flags = cv::IMREAD_COLOR) {
  return cv::imdecode(std::vector<uint8_t>(std::from_range, file), flags);
}

inline std::string Encode(const char* extension, const cv::Mat& pixels,
                          const std::vector<int>& options = {}) {
  std::vector<uint8_t> file;
  cv::imencode(extension, pixels, file, options);
  return {file.begin(), file.end()};
}

inline cv::Mat Resized(const cv::Mat& pixels, Extent size) {
  cv::Mat resized;
  cv::resize(pixels, resized, cv::Size(size.width, size.height));
  return resized;
}

inline cv::Mat Noise(int height, int width) {
  cv::Mat pixels(height, width, CV_8UC3);
  cv::RNG(1).fill(pixels, cv::RNG::UNIFORM, 0, 256);
  return pixels;
}

// Colours that change by at most one level from a pixel to the next, each channel in its own way.
inline cv::Mat Waves(int height, int width) {
  cv::Mat pixels(height, width, CV_8UC3);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const cv::Vec3d wave(std::sin(x / 80.0), std::cos(y / 80.0), std::sin((x - y) / 80.0));
      pixels.at<cv::Vec3b>(y, x) = cv::Vec3d::all(128) + 80 * wave;
    }
  }
  return pixels;
}

}  // namespace spotter::test
