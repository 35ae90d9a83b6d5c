#include "engine/image/picture_reader.h"

#include <malloc.h>

#include <cstring>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "tests/engine/image/file_edits.h"
#include "tests/engine/image/jpeg_files.h"
#include "tests/engine/image/pictures.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {
namespace {

using namespace std::string_literals;

std::string JpegClaiming(int height, int width) {
  std::string file = Encode(".jpg", Noise(16, 16));
  return file.replace(file.find("\xff\xc0") + 5, 4, BigEndian(height, 2) + BigEndian(width, 2));
}

std::string PngClaiming(int height, int width) {
  return Encode(".png", Noise(16, 16))
      .replace(8, 25,
               PngChunk("IHDR" + BigEndian(width, 4) + BigEndian(height, 4) + "\x08\x02\0\0\0"s));
}

constexpr int kLossless = 101;

std::string Webp(const cv::Mat& pixels, int quality = kLossless) {
  return Encode(".webp", pixels, {cv::IMWRITE_WEBP_QUALITY, quality});
}

// A side has 14 bits. A flat picture's data is valid at any size.
std::string WebpClaiming(int height, int width) {
  return Webp(cv::Mat::zeros(16, 16, CV_8UC3))
      .replace(21, 4, LittleEndian((height - 1) << 14 | (width - 1), 4));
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

TEST_F(PictureFiles, DecodeFromStillWebpAsInOpenCv) {
  for (const char* name : {"gallery1_1", "gallery2_1_webp_a", "gallery2_1_webp_ll"}) {
    const std::string file = ReadBytes(DataPath("formats/webp") / (name + ".webp"s));
    EXPECT_EQ(Distance(Must(Read(FileOf(file))), Imdecode(file)), 0) << name;
  }
  EXPECT_TRUE(Refused(Read(FileOf(ReadBytes(DataPath("formats/webp/animated_random_lossy.webp")))),
                      "WebP: it is an animation"));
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

TEST(PictureReaderTest, TurnsEachFormatUpright) {
  const std::string jpeg = Encode(".jpg", Noise(48, 80));
  const std::string png = Encode(".png", Imdecode(jpeg));
  const std::string webp = Webp(Imdecode(jpeg));
  for (int value = 0; value <= 9; ++value) {
    SCOPED_TRACE(value);
    const std::string tiff = TiffWithOrientation(value);
    const std::string tagged = JpegWithOrientation(jpeg, value);
    const cv::Mat upright = Imdecode(tagged);
    for (const std::string& file :
         {tagged, Inserted(tagged, 2, App1("XMP comes first")),
          Inserted(png, kPngHeaderEnd, PngChunk("eXIf" + tiff)), WebpWithExif(webp, 48, 80, tiff),
          WebpWithExif(webp, 48, 80, "Exif\0\0"s + tiff),
          Inserted(png, png.size() - 12, PngChunk("eXIf" + tiff))}) {
      EXPECT_EQ(Distance(Must(Read(FileOf(file))), upright), 0);
    }
    const Extent half = {upright.rows / 2, upright.cols / 2};
    EXPECT_EQ(
        Distance(Must(Read(FileOf(tagged), half)), Imdecode(tagged, cv::IMREAD_REDUCED_COLOR_2)),
        0);
  }
}

TEST(PictureReaderTest, WritesAWindowOfTheUprightPictureAtAnyScale) {
  const std::string jpeg = Encode(".jpg", Waves(403, 613), {cv::IMWRITE_JPEG_QUALITY, 100});
  const Rect window = {37, 51, {301, 333}};
  const Extent size = {37, 41};
  PictureReader reader;
  cpu::Context context;
  for (int value = 1; value <= 8; ++value) {
    const std::string file = JpegWithOrientation(jpeg, value);
    const cv::Mat expected = Resized(Imdecode(file)(cv::Rect(51, 37, 333, 301)), size);
    for (const int reduction : {1, 2, 4, 8}) {
      const Extent whole = Must(reader.Open(FileOf(file)));
      Must(reader.Decode({whole.height / reduction, whole.width / reduction}));
      cv::Mat canvas(size.height, size.width, CV_32FC3);
      Must(reader.WriteCanvas(window, {size, size}, {.bgr = true}, cpu::BestIsa(), context,
                              canvas.ptr<float>()));
      canvas.convertTo(canvas, CV_8U);
      // Rounding makes up to half a level. So does a shift by one pixel.
      EXPECT_LE(MeanDistance(canvas, expected), 0.7) << value << " at 1/" << reduction;
    }
  }
}

TEST(PictureReaderTest, GivesTheSameInputForTheSamePixelsInAnyLosslessFormat) {
  const cv::Mat pixels = Noise(301, 403);
  cv::Mat deep;
  pixels.convertTo(deep, CV_16U, 257);
  cv::Mat translucent = Converted(pixels, cv::COLOR_BGR2BGRA);
  translucent -= cv::Scalar(0, 0, 0, 200);
  const RawPicture raw = {PixelFormat::kBgr, 403, 301, {pixels.datastart, pixels.dataend}};
  for (const std::string& file : {Encode(".png", pixels), Encode(".png", deep),
                                  Encode(".png", translucent), Webp(pixels), Webp(translucent)}) {
    for (const Extent size : {Extent{30, 40}, {200, 270}, {480, 640}})
      EXPECT_EQ(Distance(Must(Read(FileOf(file), size)), Must(Read(raw, size))), 0);
  }
}

TEST(PictureReaderTest, ReadsExtremeShapes) {
  for (const cv::Mat& pixels : {Noise(1, 1), Noise(10, 8000), Noise(8000, 10)}) {
    for (const std::string& file : {Encode(".jpg", pixels), Encode(".png", pixels), Webp(pixels)}) {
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
        Inserted(jpeg, 2, App1("Exif\0\0damaged"s)), png + stray, Webp(clean) + stray,
        Inserted(png, 33, "\0\0\0\x01tEXtxbad!"s)}) {
    EXPECT_EQ(Distance(Must(Read(FileOf(file))), clean), 0);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(PictureReaderTest, RefusesAFileThatIsCutAnywhere) {
  const cv::Mat pixels = Noise(24, 24);
  PictureReader reader;
  for (const std::string& file : {JpegWithOrientation(Encode(".jpg", pixels), 6),
                                  Encode(".jpg", pixels, {cv::IMWRITE_JPEG_PROGRESSIVE, 1}),
                                  Encode(".png", pixels), Webp(pixels), Webp(pixels, 80)}) {
    for (size_t size = file.starts_with("RIFF") ? kWebpHeaderEnd : 4; size < file.size(); ++size) {
      const GuardedBytes cut(size);
      std::memcpy(cut.data(), file.data(), size);
      const EncodedPicture picture = {{reinterpret_cast<const uint8_t*>(cut.data()), size}};
      ASSERT_TRUE(Refused(Read(reader, picture), "cut off")) << size << " of " << file.size();
    }
    EXPECT_EQ(Distance(Must(Read(reader, FileOf(file))), Imdecode(file)), 0);
  }
}

TEST(PictureReaderTest, RefusesACutFileWhoseEndWasMended) {
  const std::string jpeg = Encode(".jpg", Noise(64, 64), {cv::IMWRITE_JPEG_PROGRESSIVE, 1});
  int scans = 0;
  for (size_t at = jpeg.find("\xff\xda"); (at = jpeg.find("\xff\xda", at + 1)) != jpeg.npos;
       ++scans) {
    for (const Extent size : {Extent{64, 64}, {8, 8}})
      EXPECT_TRUE(Refused(Read(FileOf(jpeg.substr(0, at) + "\xff\xd9"), size), "cut off")) << at;
  }
  EXPECT_EQ(scans, 9);

  for (const int quality : {80, kLossless}) {
    const std::string webp = Webp(Noise(64, 64), quality);
    const std::string chunk = RiffChunk(webp.substr(kWebpHeaderEnd, 4),
                                        webp.substr(kWebpHeaderEnd + 8, webp.size() * 3 / 4));
    EXPECT_TRUE(Refused(Read(FileOf(RiffChunk("RIFF", "WEBP" + chunk))), "WebP: it")) << quality;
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
    EXPECT_TRUE(Refused(reader.Open(FileOf(claiming(8192, 8192))), "10000 pixels a byte"));
    const std::string large = claiming(6144, 8160) + std::string(9999, '\0');
    EXPECT_EQ(Must(reader.Open(FileOf(large))), (Extent{6144, 8160}));
    EXPECT_TRUE(absl::IsInvalidArgument(reader.Decode({6144, 8160})));
    EXPECT_TRUE(absl::IsInvalidArgument(reader.Open(FileOf(claiming(0, 16))).status()));
  }
  EXPECT_TRUE(Refused(reader.Open(FileOf(WebpClaiming(16000, 16000))), "16000, past the limit"));
  EXPECT_TRUE(Refused(reader.Open(FileOf(WebpClaiming(8192, 8192))), "10000 pixels a byte"));
  EXPECT_TRUE(
      Refused(reader.Open(FileOf(WebpWithExif(WebpClaiming(16, 16), 60000, 60000, ""))), "WebP"));
  // As dense as PNG gets: black, in one bit a pixel.
  const std::string black = Encode(".png", cv::Mat::zeros(4000, 4000, CV_8UC1),
                                   {cv::IMWRITE_PNG_BILEVEL, 1, cv::IMWRITE_PNG_COMPRESSION, 9});
  EXPECT_TRUE(reader.Open(FileOf(black)).ok()) << black.size();

  std::vector<jpeg_scan_info> scans = {{3, {0, 1, 2}, 0, 0}};
  for (int i = 0; i < 99; ++i) scans.push_back({1, {i % 3}, 1 + i / 3, i < 96 ? 1 + i / 3 : 63});
  EXPECT_TRUE(Read(FileOf(JpegInScans(scans))).ok());
  scans.back().Se = 62;
  scans.push_back({1, {2}, 63, 63});
  EXPECT_TRUE(Refused(Read(FileOf(JpegInScans(scans))), "limit of 100 scans"));
}

TEST(PictureReaderTest, InflatesLittleBeyondThePixelsOfAPng) {
  std::string png =
      Encode(".png", cv::Mat::zeros(2000, 1000, CV_8UC1), {cv::IMWRITE_PNG_COMPRESSION, 0});
  png.replace(8, 25, PngChunk("IHDR" + BigEndian(1000, 4) + BigEndian(1, 4) + "\x08\0\0\0\0"s));
  EXPECT_TRUE(Refused(Read(FileOf(png)), "far more data than pixels"));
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
}

TEST(PictureReaderTest, NeverWritesAnEarlierPicture) {
  const std::string good = Encode(".jpg", Noise(32, 32));
  PictureReader reader;
  cpu::Context context;
  float canvas[3];
  for (const std::string& bad : {""s, good.substr(0, good.size() - 50)}) {
    Must(Read(reader, FileOf(good)));
    EXPECT_FALSE(Read(reader, FileOf(bad)).ok());
    EXPECT_TRUE(
        Refused(reader.WriteCanvas({}, {}, {}, cpu::BestIsa(), context, canvas), "no picture"));
  }
}

}  // namespace
}  // namespace spotter::test
