#include <limits>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "tests/engine/image/pictures.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {
namespace {

TEST(RawFrameTest, IsReadInPlaceInEachFormat) {
  using enum PixelFormat;
  const cv::Mat bgr = Noise(108, 193);
  const std::pair<PixelFormat, int> formats[] = {{kRgb, cv::COLOR_BGR2RGB},
                                                 {kBgr, cv::COLOR_BGRA2BGR},
                                                 {kRgba, cv::COLOR_BGR2RGBA},
                                                 {kBgra, cv::COLOR_BGR2BGRA},
                                                 {kGray, cv::COLOR_BGR2GRAY}};
  PictureReader reader;
  for (const auto& [format, conversion] : formats) {
    cv::Mat stored;
    cv::cvtColor(bgr, stored, conversion);
    const cv::Mat seen = format == kGray ? Imdecode(Encode(".png", stored)) : bgr;
    const RawPicture packed = {format, bgr.cols, bgr.rows, {stored.datastart, stored.dataend}};
    EXPECT_EQ(Distance(Must(Read(reader, packed)), seen), 0);

    const cv::Rect part(5, 3, 100, 70);
    RawPicture strided = {format, part.width, part.height, packed.data};
    strided.planes = {
        {stored.ptr(part.y, part.x) - stored.data, static_cast<int64_t>(stored.step)}};
    for (const Extent size : {Extent{23, 41}, Extent{150, 333}}) {
      EXPECT_LE(Distance(Must(Read(reader, strided, size)), Resized(seen(part), size)), 1);
    }
  }
}

// A frame of YUV 4:2:0 in each format. Those of 4:2:2 repeat its rows of colour.
std::vector<uint8_t> Packed(PixelFormat format, const cv::Mat& y, const cv::Mat& u,
                            const cv::Mat& v) {
  using enum PixelFormat;
  std::vector<uint8_t> bytes;
  if (format == kYuyv || format == kUyvy) {
    for (int row = 0; row < y.rows; ++row) {
      for (int x = 0; x < 2 * u.cols; ++x) {
        const uint8_t luma = y.at<uint8_t>(row, std::min(x, y.cols - 1));
        const uint8_t chroma = (x % 2 == 0 ? u : v).at<uint8_t>(row / 2, x / 2);
        bytes.push_back(format == kYuyv ? luma : chroma);
        bytes.push_back(format == kYuyv ? chroma : luma);
      }
    }
    return bytes;
  }
  cv::Mat pairs;
  cv::merge(format == kNv12 ? std::vector{u, v} : std::vector{v, u}, pairs);
  for (const cv::Mat& plane : format == kI420 ? std::vector{y, u, v} : std::vector{y, pairs}) {
    bytes.insert(bytes.end(), plane.datastart, plane.dataend);
  }
  return bytes;
}

TEST(RawFrameTest, ShowsYuvAsOpenCvDoes) {
  using enum PixelFormat;
  // Sharp brightness and soft colour, as in photos: OpenCV repeats colour, where this interpolates.
  cv::Mat y(108, 194, CV_8UC1);
  cv::RNG(1).fill(y, cv::RNG::UNIFORM, 70, 180);
  cv::Mat colour[3];
  cv::split(cv::Mat(Waves(54, 97) / 4 + cv::Scalar(90, 0, 100)), colour);
  const std::pair<PixelFormat, int> formats[] = {{kNv12, cv::COLOR_YUV2BGR_NV12},
                                                 {kNv21, cv::COLOR_YUV2BGR_NV21},
                                                 {kI420, cv::COLOR_YUV2BGR_I420},
                                                 {kYuyv, cv::COLOR_YUV2BGR_YUYV},
                                                 {kUyvy, cv::COLOR_YUV2BGR_UYVY}};
  for (const auto& [format, conversion] : formats) {
    SCOPED_TRACE(conversion);
    std::vector<uint8_t> bytes = Packed(format, y, colour[0], colour[2]);
    const int channels = format == kYuyv || format == kUyvy ? 2 : 1;
    const cv::Mat seen =
        Converted(cv::Mat(bytes.size() / channels / y.cols, y.cols, CV_8UC(channels), bytes.data()),
                  conversion);
    const RawPicture frame = {format, y.cols, y.rows, bytes};
    for (const Extent size : {Extent{108, 194}, {23, 41}, {150, 333}}) {
      // OpenCV's resizing is up to a level off, and its colour up to half a sample.
      EXPECT_LE(Distance(Must(Read(frame, size)), Resized(seen, size)), 3) << ToString(size);
      EXPECT_LE(MeanDistance(Must(Read(frame, size)), Resized(seen, size)), 0.5) << ToString(size);
    }

    // An odd side ends in half a block of colour.
    const cv::Rect odd(0, 0, y.cols - 1, y.rows - 1);
    const std::vector<uint8_t> fewer = Packed(format, y(odd).clone(), colour[0], colour[2]);
    EXPECT_LE(Distance(Must(Read(RawPicture{format, odd.width, odd.height, fewer})), seen(odd)), 3);
  }
}

TEST(RawFrameTest, FindsEachPlaneByItsOffsetAndStride) {
  cv::Mat memory = Noise(60, 40).reshape(1);
  // V lies before Y, and beside U.
  const cv::Rect places[] = {{7, 25, 45, 31}, {60, 2, 23, 16}, {3, 2, 23, 16}};
  RawPicture strided = {PixelFormat::kI420, 45, 31, {memory.datastart, memory.dataend}};
  for (const cv::Rect& place : places) {
    strided.planes.push_back({place.y * memory.cols + place.x, memory.cols});
  }
  const auto plane = [&](int c) { return memory(places[c]).clone(); };
  for (const PixelFormat format : {PixelFormat::kI420, PixelFormat::kNv12, PixelFormat::kNv21}) {
    const std::vector<uint8_t> bytes = Packed(format, plane(0), plane(1), plane(2));
    EXPECT_EQ(Distance(Must(Read(strided)), Must(Read(RawPicture{format, 45, 31, bytes}))), 0);
  }
}

TEST(RawFrameTest, NamesWhatIsWrongWithItsPlanes) {
  using enum PixelFormat;
  const std::vector<uint8_t> bytes(600);
  const auto open = [&](PixelFormat format, int64_t width, int64_t height,
                        std::vector<Plane> planes = {}) {
    return PictureReader().Open(RawPicture{format, width, height, bytes, std::move(planes)});
  };
  EXPECT_TRUE(open(kNv12, 20, 20).ok());
  EXPECT_TRUE(Refused(open(kNv12, 21, 19), "NV12 picture of 21x19: the buffer has 600 bytes"));
  EXPECT_TRUE(Refused(open(kI420, 21, 19), "shorter than the 619"));
  EXPECT_TRUE(Refused(open(kYuyv, 15, 20), "shorter than the 640"));
  EXPECT_TRUE(Refused(open(kNv12, 20, 15), "longer than the 460"));
  EXPECT_TRUE(Refused(open(kNv12, 20, 20, {{0, 20}}), "1 plane is given, but the format has 2"));
  EXPECT_TRUE(Refused(open(kNv12, 19, 20, {{0, 19}, {400, 19}}), "plane 1: the stride is 19"));
  EXPECT_TRUE(Refused(open(kNv12, 20, 20, {{0, 20}, {401, 20}}), "plane 1: the buffer has 600"));
  EXPECT_TRUE(Refused(open(kNv12, 20, 20, {{0, 20}, {0, 20}}), "plane 1 starts at 0, inside"));
  EXPECT_TRUE(Refused(open(kI420, 20, 20, {{0, 20}, {400, 10}, {499, 10}}), "inside plane 1"));
}

TEST(RawFrameTest, MustFitItsBuffer) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  const std::vector<uint8_t> bytes(600);
  const auto open = [&](int64_t width, int64_t height, std::vector<Plane> planes = {}) {
    return PictureReader().Open(
        RawPicture{PixelFormat::kRgb, width, height, bytes, std::move(planes)});
  };
  EXPECT_TRUE(open(20, 10).ok());
  EXPECT_TRUE(open(10, 10, {{3, 63}}).ok());
  EXPECT_TRUE(Refused(open(10, 10, {{4, 63}}), "600 bytes, shorter than the 601"));
  EXPECT_TRUE(Refused(open(20, 11), "shorter"));
  EXPECT_TRUE(Refused(open(19, 10), "longer"));
  EXPECT_TRUE(Refused(open(0, 10), "zero"));
  EXPECT_TRUE(Refused(open(20, -1), "zero"));
  EXPECT_TRUE(Refused(open(kHuge, kHuge), "limit"));
  EXPECT_TRUE(Refused(open(20, 10, {{0, 59}}), "stride is 59"));
  EXPECT_TRUE(Refused(open(20, 10, {{0, kHuge}}), "stride"));
  EXPECT_TRUE(Refused(open(20, 10, {{-1, 60}}), "offset is -1"));
  EXPECT_TRUE(Refused(open(20, 10, {{kHuge, 60}}), "offset"));
  EXPECT_TRUE(Refused(open(20, 5, {{0, 60}, {300, 60}}), "2 planes"));
}

}  // namespace
}  // namespace spotter::test
