#include "engine/image/picture_reader.h"

#include <malloc.h>
#include <zlib.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "tests/engine/image/jpeg_files.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {
namespace {

using namespace std::string_literals;

EncodedPicture FileOf(const std::string& bytes) {
  return {{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}};
}

// The picture as BGR at `size`, or at its own size.
absl::StatusOr<cv::Mat> Read(PictureReader& reader, const Picture& picture,
                             std::optional<Extent> size = {}) {
  SPOTTER_ASSIGN_OR_RETURN(const Extent own, reader.Open(picture));
  const Extent wanted = size.value_or(own);
  SPOTTER_RETURN_IF_ERROR(reader.Decode(wanted));
  cv::Mat canvas(wanted.height, wanted.width, CV_32FC3);
  cpu::Context context;
  SPOTTER_RETURN_IF_ERROR(reader.WriteCanvas({wanted, wanted}, {.bgr = true}, cpu::BestIsa(),
                                             context, canvas.ptr<float>()));
  canvas.convertTo(canvas, CV_8U);
  return canvas;
}

absl::StatusOr<cv::Mat> Read(const Picture& picture, std::optional<Extent> size = {}) {
  PictureReader reader;
  return Read(reader, picture, size);
}

// The largest difference in grey levels. Different sizes throw.
double Distance(const cv::Mat& a, const cv::Mat& b) { return cv::norm(a, b, cv::NORM_INF); }

double MeanDistance(const cv::Mat& a, const cv::Mat& b) {
  return cv::norm(a, b, cv::NORM_L1) / (a.total() * a.channels());
}

cv::Mat Converted(const cv::Mat& pixels, int conversion) {
  cv::Mat converted;
  cv::cvtColor(pixels, converted, conversion);
  return converted;
}

cv::Mat Imdecode(const std::string& file, int flags = cv::IMREAD_COLOR) {
  return cv::imdecode(std::vector<uint8_t>(file.begin(), file.end()), flags);
}

std::string Encode(const char* extension, const cv::Mat& pixels,
                   const std::vector<int>& options = {}) {
  std::vector<uint8_t> file;
  cv::imencode(extension, pixels, file, options);
  return {file.begin(), file.end()};
}

cv::Mat Resized(const cv::Mat& pixels, Extent size) {
  cv::Mat resized;
  cv::resize(pixels, resized, cv::Size(size.width, size.height));
  return resized;
}

cv::Mat Noise(int height, int width) {
  cv::Mat pixels(height, width, CV_8UC3);
  cv::RNG(1).fill(pixels, cv::RNG::UNIFORM, 0, 256);
  return pixels;
}

// Colours that change by at most one level from a pixel to the next, each channel in its own way.
cv::Mat Waves(int height, int width) {
  cv::Mat pixels(height, width, CV_8UC3);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const cv::Vec3d wave(std::sin(x / 80.0), std::cos(y / 80.0), std::sin((x - y) / 80.0));
      pixels.at<cv::Vec3b>(y, x) = cv::Vec3d::all(128) + 80 * wave;
    }
  }
  return pixels;
}

std::string BigEndian(uint32_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

std::string TiffWithOrientation(int value) {
  return "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01"s + BigEndian(value, 2) + "\0\0\0\0\0\0"s;
}

std::string App1(const std::string& body) {
  return "\xff\xe1" + BigEndian(body.size() + 2, 2) + body;
}

std::string PngChunk(const std::string& type_and_body) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(type_and_body.data());
  return BigEndian(type_and_body.size() - 4, 4) + type_and_body +
         BigEndian(crc32(0, bytes, type_and_body.size()), 4);
}

std::string Inserted(std::string file, size_t at, const std::string& piece) {
  return file.insert(at, piece);
}

std::string JpegClaiming(int height, int width) {
  std::string file = Encode(".jpg", Noise(16, 16));
  return file.replace(file.find("\xff\xc0") + 5, 4, BigEndian(height, 2) + BigEndian(width, 2));
}

std::string PngClaiming(int height, int width) {
  return Encode(".png", Noise(16, 16))
      .replace(8, 25,
               PngChunk("IHDR" + BigEndian(width, 4) + BigEndian(height, 4) + "\x08\x02\0\0\0"s));
}

// A valid JPEG of noise, sent in the given scans.
std::string JpegInScans(const std::vector<jpeg_scan_info>& scans) {
  return JpegOf(Noise(16, 16), [&](jpeg_compress_struct& jpeg) {
    jpeg.scan_info = scans.data();
    jpeg.num_scans = scans.size();
  });
}

using PictureFiles = WithTestData;

TEST_F(PictureFiles, DecodeAsInOpenCv) {
  PictureReader reader;
  int count = 0;
  for (const char* folder : {"formats/exif", "formats/jpeg", "formats/png"}) {
    for (const auto& entry : std::filesystem::directory_iterator(DataPath(folder))) {
      SCOPED_TRACE(entry.path());
      const std::string file = ReadBytes(entry.path());
      EXPECT_EQ(Distance(Must(Read(reader, FileOf(file))), Imdecode(file)), 0);
      ++count;
    }
  }
  EXPECT_GT(count, 170);
}

TEST_F(PictureFiles, AreDecodedNoLargerThanNeeded) {
  const std::string file =
      ReadBytes(std::filesystem::directory_iterator(DataPath("frames"))->path());
  // Without colour, it makes no difference that planes are resized before they are converted.
  const std::string colourless =
      Encode(".jpg", Converted(Imdecode(file, cv::IMREAD_GRAYSCALE), cv::COLOR_GRAY2BGR));
  const std::pair<Extent, int> cases[] = {{{541, 960}, cv::IMREAD_COLOR},
                                          {{360, 640}, cv::IMREAD_REDUCED_COLOR_2},
                                          {{234, 416}, cv::IMREAD_REDUCED_COLOR_4},
                                          {{135, 240}, cv::IMREAD_REDUCED_COLOR_8}};
  for (const auto& [size, flags] : cases) {
    SCOPED_TRACE(ToString(size));
    EXPECT_LE(
        Distance(Must(Read(FileOf(colourless), size)), Resized(Imdecode(colourless, flags), size)),
        1);
    EXPECT_LE(MeanDistance(Must(Read(FileOf(file), size)), Resized(Imdecode(file, flags), size)),
              0.6);
  }
}

TEST_F(PictureFiles, ShrinkAsInOpenCv) {
  int count = 0;
  for (const char* folder : {"formats/exif", "formats/jpeg"}) {
    for (const auto& entry : std::filesystem::directory_iterator(DataPath(folder))) {
      const std::string file = ReadBytes(entry.path());
      const cv::Mat whole = Imdecode(file);
      const Extent size = {whole.rows - whole.rows / 3, whole.cols - whole.cols / 3};
      EXPECT_LE(MeanDistance(Must(Read(FileOf(file), size)), Resized(whole, size)), 1)
          << entry.path();
      ++count;
    }
  }
  EXPECT_GT(count, 12);
}

TEST(PictureReaderTest, KeepsThePlanesOfEachSamplingInPlace) {
  const cv::Mat pixels = Waves(403, 613);
  for (const Extent sampling : {Extent{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 3}, {1, 4}, {2, 4}}) {
    const std::string file = JpegOf(pixels, [&](jpeg_compress_struct& jpeg) {
      jpeg_set_quality(&jpeg, 100, TRUE);
      jpeg.comp_info[0].v_samp_factor = sampling.height;
      jpeg.comp_info[0].h_samp_factor = sampling.width;
    });
    for (const Extent size : {Extent{300, 500}, {150, 250}, {75, 125}, {40, 60}}) {
      // Rounding makes most of the difference, until a sample of colour spans 24 pixels or more.
      const double most = size.width == 60 && sampling.width > 2 ? 1.1 : 0.7;
      EXPECT_LE(MeanDistance(Must(Read(FileOf(file), size)), Resized(pixels, size)), most)
          << ToString(sampling) << " to " << ToString(size);
    }
  }
}

TEST(PictureReaderTest, JudgesDamageAlikeAtEveryScale) {
  PictureReader reader;
  for (const int restart_interval : {0, 2}) {
    const std::string jpeg =
        Encode(".jpg", Noise(40, 56), {cv::IMWRITE_JPEG_RST_INTERVAL, restart_interval});
    const size_t scan = jpeg.find("\xff\xda") + 14;
    for (size_t at = scan; at < jpeg.size(); at += at + 99 < jpeg.size() ? 7 : 1) {
      const std::string head = jpeg.substr(0, at);
      for (const std::string& file :
           {head, head + "\xff\xd9", head + '\xff' + jpeg.substr(at + 1),
            head + '\x55' + jpeg.substr(at + 1), Inserted(jpeg, at, std::string(70, '\x01')),
            Inserted(jpeg, at, std::string(20000, '\0'))}) {
        ASSERT_EQ(Read(reader, FileOf(file), Extent{20, 28}).status(),
                  Read(reader, FileOf(file)).status())
            << at;
      }
    }
  }
}

TEST(PictureReaderTest, TurnsJpegAndPngUpright) {
  const std::string jpeg = Encode(".jpg", Noise(48, 80));
  const std::string png = Encode(".png", Imdecode(jpeg));
  for (int value = 0; value <= 9; ++value) {
    SCOPED_TRACE(value);
    const std::string tiff = TiffWithOrientation(value);
    const std::string tagged = Inserted(jpeg, 2, App1("Exif\0\0"s + tiff));
    const cv::Mat upright = Imdecode(tagged);
    for (const std::string& file : {tagged, Inserted(tagged, 2, App1("XMP comes first")),
                                    Inserted(png, 33, PngChunk("eXIf" + tiff)),
                                    Inserted(png, png.size() - 12, PngChunk("eXIf" + tiff))}) {
      EXPECT_EQ(Distance(Must(Read(FileOf(file))), upright), 0);
    }
    const Extent half = {upright.rows / 2, upright.cols / 2};
    EXPECT_EQ(
        Distance(Must(Read(FileOf(tagged), half)), Imdecode(tagged, cv::IMREAD_REDUCED_COLOR_2)),
        0);
  }
}

TEST(PictureReaderTest, ReadsExtremeShapes) {
  for (const cv::Mat& pixels : {Noise(1, 1), Noise(10, 8000), Noise(8000, 10)}) {
    for (const std::string& file : {Encode(".jpg", pixels), Encode(".png", pixels)}) {
      const Extent size = {416, 416};
      EXPECT_LE(Distance(Must(Read(FileOf(file), size)), Resized(Imdecode(file), size)), 1);
      EXPECT_TRUE(Read(FileOf(file), Extent{1, 1}).ok());
    }
  }
}

TEST(PictureReaderTest, OverlooksTheQuirksOfCamerasInSilence) {
  const std::string jpeg = Encode(".jpg", Noise(48, 80), {cv::IMWRITE_JPEG_RST_INTERVAL, 2});
  const std::string png = Encode(".png", Imdecode(jpeg));
  const std::string stray(24, '\x01');
  const cv::Mat clean = Imdecode(jpeg);
  testing::internal::CaptureStderr();
  for (const std::string& file :
       {jpeg + std::string(999, '\0'), jpeg + jpeg, Inserted(jpeg, jpeg.find("\xff\xdb"), stray),
        Inserted(jpeg, jpeg.find("\xff\xd1"), stray), Inserted(jpeg, jpeg.size() - 2, stray),
        Inserted(jpeg, 2, App1("Exif\0\0damaged"s)), png + stray,
        Inserted(png, 33, "\0\0\0\x01tEXtxbad!"s)}) {
    EXPECT_EQ(Distance(Must(Read(FileOf(file))), clean), 0);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(PictureReaderTest, RefusesAFileThatIsCutAnywhere) {
  const cv::Mat pixels = Noise(24, 24);
  PictureReader reader;
  for (const std::string& file :
       {Inserted(Encode(".jpg", pixels), 2, App1("Exif\0\0"s + TiffWithOrientation(6))),
        Encode(".jpg", pixels, {cv::IMWRITE_JPEG_PROGRESSIVE, 1}), Encode(".png", pixels)}) {
    for (size_t size = 4; size < file.size(); ++size) {
      const GuardedBytes cut(size);
      std::memcpy(cut.data(), file.data(), size);
      const EncodedPicture picture = {{reinterpret_cast<const uint8_t*>(cut.data()), size}};
      ASSERT_TRUE(Refused(Read(reader, picture), "cut off")) << size << " of " << file.size();
    }
    EXPECT_EQ(Distance(Must(Read(reader, FileOf(file))), Imdecode(file)), 0);
  }
}

TEST(PictureReaderTest, RefusesDamagedPixels) {
  const std::string jpeg = Encode(".jpg", Noise(64, 64), {cv::IMWRITE_JPEG_RST_INTERVAL, 2});
  const std::string stump = jpeg.substr(0, jpeg.size() - 99);
  EXPECT_TRUE(Refused(Read(FileOf(stump + "\xff\xd9")), "cut off"));
  EXPECT_TRUE(Refused(Read(FileOf(stump + std::string(9999, '\0'))), "cut off"));
  const std::string gap =
      jpeg.substr(0, jpeg.find("\xff\xd1")) + jpeg.substr(jpeg.find("\xff\xd3"));
  EXPECT_TRUE(Refused(Read(FileOf(gap)), "instead of RST1"));

  const std::string planes = JpegInScans({{1, {0}, 0, 63}, {1, {1}, 0, 63}, {1, {2}, 0, 63}});
  EXPECT_TRUE(Read(FileOf(planes)).ok());
  EXPECT_TRUE(
      Refused(Read(FileOf(planes.substr(0, planes.rfind("\xff\xda")) + "\xff\xd9")), "cut off"));

  std::string png = Encode(".png", Noise(64, 64));
  png[png.size() / 2] ^= 1;
  EXPECT_TRUE(Refused(Read(FileOf(png)), "PNG: it cannot be decoded"));
}

TEST(PictureReaderTest, TellsFillerFromAScanThatEndsEarly) {
  const std::string jpeg = Encode(".jpg", Noise(128, 128));
  const size_t end = jpeg.size() - 2;
  const std::string zeros(99999, '\0');
  for (const std::string& filler : {zeros, std::string(40, '\x01')}) {
    EXPECT_EQ(Distance(Must(Read(FileOf(Inserted(jpeg, end, filler)))), Imdecode(jpeg)), 0);
  }
  const size_t middle = jpeg.size() / 2;
  for (const std::string& damaged : {jpeg.substr(0, middle) + zeros + "\xff\xd9",
                                     Inserted(jpeg, middle, jpeg.substr(middle, 1400))}) {
    EXPECT_TRUE(Refused(Read(FileOf(damaged)), "Corrupt JPEG data"));
  }
}

TEST(PictureReaderTest, KeepsToItsLimits) {
  PictureReader reader;
  for (const auto claiming : {JpegClaiming, PngClaiming}) {
    EXPECT_TRUE(
        Refused(reader.Open(FileOf(claiming(60000, 60000))), "60000x60000, past the limit"));
    const std::string large = claiming(6144, 8160);
    EXPECT_EQ(Must(reader.Open(FileOf(large))), (Extent{6144, 8160}));
    EXPECT_TRUE(absl::IsInvalidArgument(reader.Decode({6144, 8160})));
    EXPECT_TRUE(absl::IsInvalidArgument(reader.Open(FileOf(claiming(0, 16))).status()));
  }
  std::vector<jpeg_scan_info> scans = {{3, {0, 1, 2}, 0, 0}};
  for (int i = 0; i < 99; ++i) scans.push_back({1, {i % 3}, 1 + i / 3, 1 + i / 3});
  EXPECT_TRUE(Read(FileOf(JpegInScans(scans))).ok());
  scans.push_back({1, {0}, 63, 63});
  EXPECT_TRUE(Refused(Read(FileOf(JpegInScans(scans))), "limit of 100 scans"));
}

TEST(PictureReaderTest, FreesTheMemoryOfALargePicture) {
  const std::string large = Encode(".jpg", cv::Mat::zeros(4000, 4000, CV_8UC1));
  const auto allocated = [] {
    return static_cast<int64_t>(mallinfo2().hblkhd + mallinfo2().uordblks);
  };
  PictureReader reader;
  const int64_t before = allocated();
  Must(reader.Decode(Must(reader.Open(FileOf(large)))));
  if (allocated() == before) GTEST_SKIP() << "a sanitizer has replaced malloc";
  EXPECT_GE(allocated() - before, 16'000'000);
  Must(Read(reader, FileOf(Encode(".jpg", Noise(8, 8)))));
  EXPECT_LT(allocated() - before, 1'000'000);
}

TEST(PictureReaderTest, NamesWhatItCannotRead) {
  EXPECT_TRUE(Refused(Read(FileOf("")), "empty"));
  EXPECT_TRUE(Refused(Read(FileOf("<html>")), "not a picture"));
  EXPECT_TRUE(Refused(Read(FileOf("GIF89a")), "GIF"));
  EXPECT_TRUE(Refused(Read(FileOf(Encode(".bmp", Noise(4, 4)))), "BMP"));
  EXPECT_TRUE(Refused(Read(FileOf(Encode(".tiff", Noise(4, 4)))), "TIFF"));
  const absl::Status webp = Read(FileOf(Encode(".webp", Noise(4, 4)))).status();
  EXPECT_TRUE(absl::IsUnimplemented(webp) && Refused(webp, "WebP")) << webp;
}

TEST(PictureReaderTest, NeverWritesAnEarlierPicture) {
  const std::string good = Encode(".jpg", Noise(32, 32));
  PictureReader reader;
  cpu::Context context;
  float canvas[3];
  for (const std::string& bad : {""s, good.substr(0, good.size() - 50)}) {
    Must(Read(reader, FileOf(good)));
    EXPECT_FALSE(Read(reader, FileOf(bad)).ok());
    EXPECT_TRUE(Refused(reader.WriteCanvas({}, {}, cpu::BestIsa(), context, canvas), "no picture"));
  }
}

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
