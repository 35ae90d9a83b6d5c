#include "engine/image/picture_reader.h"

#include <malloc.h>
#include <zlib.h>

#include <cstdio>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <jpeglib.h>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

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
  cv::Mat pixels = Noise(16, 16);
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  std::string file(1 << 16, '\0');
  auto* start = reinterpret_cast<uint8_t*>(file.data());
  unsigned long size = file.size();
  jpeg_mem_dest(&jpeg, &start, &size);
  jpeg.image_width = jpeg.image_height = 16;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg.scan_info = scans.data();
  jpeg.num_scans = scans.size();
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < pixels.rows; ++y) {
    JSAMPROW row = pixels.ptr(y);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  return file.substr(0, size);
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
  const std::pair<Extent, int> cases[] = {{{541, 960}, cv::IMREAD_COLOR},
                                          {{360, 640}, cv::IMREAD_REDUCED_COLOR_2},
                                          {{234, 416}, cv::IMREAD_REDUCED_COLOR_4},
                                          {{135, 240}, cv::IMREAD_REDUCED_COLOR_8}};
  for (const auto& [size, flags] : cases) {
    EXPECT_LE(Distance(Must(Read(FileOf(file), size)), Resized(Imdecode(file, flags), size)), 1)
        << ToString(size);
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
