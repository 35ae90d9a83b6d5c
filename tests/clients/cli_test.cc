// The parts of the command that need no server.

#include <span>

#include <gmock/gmock.h>
#include <webp/encode.h>

#include "clients/cli/commands/files.h"
#include "clients/cli/commands/report.h"
#include "clients/cli/drawing/boxes.h"
#include "clients/cli/drawing/picture_file.h"
#include "tests/engine/image/file_edits.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;
using test::Must;
using test::Refused;
using testing::ElementsAre;

constexpr Rgb kBlack = {};

v1::DetectResponse OneBox(const std::string& label, float x_min, float y_min, float x_max,
                          float y_max) {
  v1::DetectResponse response;
  v1::Detection& detection = *response.add_detections();
  detection.set_label(label);
  detection.set_score(0.875f);
  detection.mutable_box()->set_x_min(x_min);
  detection.mutable_box()->set_y_min(y_min);
  detection.mutable_box()->set_x_max(x_max);
  detection.mutable_box()->set_y_max(y_max);
  return response;
}

TEST(Report, LinesUpAndKeepsNamesAsText) {
  FileResult result = {"a\x1b[2J\xc2\x9b\n.jpg", OneBox("crème brûlée", 1, 2, 30.4f, 400),
                       std::chrono::microseconds(4300)};
  result.response.set_image_width(640);
  result.response.set_image_height(480);
  result.response.mutable_timing()->mutable_network()->set_nanos(3'100'000);
  EXPECT_EQ(ToTable(result),
            "a\\x1b[2J\\x9b\\x0a.jpg (640x480): 1 object in 4.3 ms\n"
            "  label         score  x_min  y_min  x_max  y_max\n"
            "  crème brûlée   0.88      1      2     30    400\n"
            "  ms: queue 0.0, decode 0.0, preprocess 0.0, network 3.1, postprocess 0.0\n");
  EXPECT_EQ(ToJson("\xff\".jpg", absl::NotFoundError("gone")),
            R"({"file":"\ufffd\".jpg","error":{"code":"NOT_FOUND","message":"gone"}})"
            "\n");
}

// One landmark in the box, one that is hidden, and one far outside the picture.
v1::DetectResponse OneFace() {
  v1::DetectResponse response = OneBox("face", 50, 60, 150, 180);
  v1::Detection& face = *response.mutable_detections(0);
  for (const float x : {80.25f, 120.0f, -3e9f}) {
    v1::Landmark& point = *face.add_landmarks();
    point.set_x(x);
    point.set_y(100);
  }
  face.mutable_landmarks(1)->set_score(0.25f);
  return response;
}

TEST(Report, ListsLandmarks) {
  const FileResult result = {"a.jpg", OneFace()};
  EXPECT_THAT(ToTable(result), testing::HasSubstr("180\n    (80 100), (120 100), (-3"));
  EXPECT_THAT(ToJson(result),
              testing::HasSubstr(
                  R"("landmarks":[{"x":80.25,"y":100.0},{"x":120.0,"y":100.0,"score":0.25},)"));
}

TEST(NameDrawings, GivesEachFileItsOwnName) {
  EXPECT_THAT(Must(NameDrawings({"a.jpg"}, "out.PNG")), ElementsAre("out.PNG"));
  EXPECT_THAT(Must(NameDrawings({"a.jpg"}, "v1.2/")), ElementsAre("v1.2/a.jpg"));
  EXPECT_THAT(
      Must(NameDrawings({"x-2.png", "a/x.png", "b/x.png", "x-3.png", "frame"}, "out")),
      ElementsAre("out/x-2.png", "out/x.png", "out/x-3.png", "out/x-3-2.png", "out/frame.jpg"));
  EXPECT_TRUE(Refused(NameDrawings({"a.jpg", "b.jpg"}, "out.png"), "takes a folder"));
  EXPECT_TRUE(Refused(NameDrawings({"a.jpg"}, "out.gif"), ".jpg or .png"));
}

TEST(NameDrawings, NeverOverwritesAnInput) {
  const test::TemporaryFolder folder;
  const fs::path photo = folder.path() / "photo.jpg";
  test::WriteBytes(photo, "precious");
  fs::create_symlink(photo, folder.path() / "link.jpg");
  for (const char* out : {"", "photo.jpg", "link.jpg", "new/../photo.jpg"}) {
    EXPECT_TRUE(Refused(NameDrawings({photo}, folder.path() / out), "would overwrite")) << out;
  }
}

TEST(Files, FailWithTheirCause) {
  const test::TemporaryFolder folder;
  const fs::path huge = folder.path() / "film.mp4";
  test::WriteBytes(huge, "");
  fs::resize_file(huge, uintmax_t{1} << 30);
  EXPECT_TRUE(Refused(ReadInputFile(huge), "limit of 40 MiB"));
  EXPECT_TRUE(Refused(ReadInputFile(folder.path()), "Is a directory"));
  EXPECT_TRUE(Refused(ReadInputFile(folder.path() / "none"), "No such file"));
  EXPECT_TRUE(Refused(WriteFile(huge / "out.png", "x"), "Not a directory"));
}

TEST(DrawBoxes, OutlinesTheBoxAndTagsIt) {
  Bitmap bitmap{200, 200};
  Must(DrawBoxes(OneBox("cat", 50, 60, 150, 180), bitmap));
  const Rgb colour = bitmap.at(50, 120);
  EXPECT_NE(colour, kBlack);
  EXPECT_THAT((std::array{bitmap.at(149, 120), bitmap.at(100, 60), bitmap.at(100, 179)}),
              testing::Each(colour));
  EXPECT_THAT((std::array{bitmap.at(49, 120), bitmap.at(150, 120), bitmap.at(100, 180),
                          bitmap.at(100, 120)}),
              testing::Each(kBlack));
  // A row through the tag has its colour, and letters.
  const std::span row(&bitmap.at(50, 53), 40);
  EXPECT_THAT(std::ranges::count(row, colour), testing::AllOf(testing::Gt(5), testing::Lt(35)));
}

TEST(DrawBoxes, MarksTheVisibleLandmarks) {
  Bitmap bitmap{200, 200};
  Must(DrawBoxes(OneFace(), bitmap));
  EXPECT_EQ(bitmap.at(80, 100), bitmap.at(50, 120));
  EXPECT_EQ(bitmap.at(120, 100), kBlack);
}

TEST(DrawBoxes, StaysInsideATinyPicture) {
  Bitmap bitmap{1, 1};
  Must(DrawBoxes(OneBox("a long läbel, 猫", 0, 0, 1, 1), bitmap));
  EXPECT_NE(bitmap.at(0, 0), kBlack);
}

TEST(PictureFile, AppliesEachOrientationInEachFormat) {
  // Blocks of 8x8, which JPEG keeps flat: a b c above d e f.
  Bitmap stored{24, 16};
  for (int y = 0; y < stored.height; ++y) {
    for (int x = 0; x < stored.width; ++x) stored.at(x, y).fill(40 * (y / 8 * 3 + x / 8) + 20);
  }
  const auto blocks = [](const Bitmap& bitmap) {
    std::string letters;
    for (int y = 0; y < bitmap.height; y += 8) {
      for (int x = 0; x < bitmap.width; x += 8)
        letters += static_cast<char>('a' + bitmap.at(x, y)[0] / 40);
      letters += '/';
    }
    return letters;
  };
  uint8_t* bytes = nullptr;
  const size_t size = WebPEncodeLosslessRGB(stored.pixels[0].data(), 24, 16, 3 * 24, &bytes);
  const std::string webp(bytes, bytes + size);
  WebPFree(bytes);
  int orientation = 1;
  for (const char* upright : {"abc/def/", "cba/fed/", "fed/cba/", "def/abc/", "ad/be/cf/",
                              "da/eb/fc/", "fc/eb/da/", "cf/be/ad/"}) {
    const std::string tiff = test::TiffWithOrientation(orientation);
    const std::string png = Must(Encode(stored, FileFormat::kPng));
    for (const std::string& file :
         {test::JpegWithOrientation(Must(Encode(stored, FileFormat::kJpeg)), orientation++),
          test::Inserted(png, png.size() - 12, test::PngChunk("eXIf" + tiff)),
          test::WebpWithExif(webp, 16, 24, tiff)}) {
      EXPECT_EQ(blocks(Must(DecodeUpright(file))), upright);
    }
  }
}

}  // namespace
}  // namespace spotter::cli
