#include "engine/image/jpeg_scan.h"

#include <cstring>
#include <filesystem>

#include <gtest/gtest.h>
#include <jpegint.h>
#include <rapidcheck/gtest.h>

#include "tests/engine/image/jpeg_files.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

class StartedJpeg {
 public:
  explicit StartedJpeg(const std::string& file) {
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(file.data()), file.size());
    jpeg_read_header(&jpeg_, TRUE);
    jpeg_start_decompress(&jpeg_);
  }
  ~StartedJpeg() { jpeg_destroy_decompress(&jpeg_); }

  jpeg_decompress_struct& get() { return jpeg_; }

 private:
  jpeg_error_mgr errors_ = {};
  jpeg_decompress_struct jpeg_ = {.err = jpeg_std_error(&errors_)};
};

struct Unit {
  Unit() {
    for (int i = 0; i < D_MAX_BLOCKS_IN_MCU; ++i) addresses[i] = &blocks[i];
  }

  JBLOCK blocks[D_MAX_BLOCKS_IN_MCU] = {};
  JBLOCKROW addresses[D_MAX_BLOCKS_IN_MCU] = {};
};

// Giving up fails too, since the codec would hide it behind the library's result.
testing::AssertionResult ReadsAsTheLibraryDoes(const std::string& file) {
  StartedJpeg started(file);
  jpeg_decompress_struct& jpeg = started.get();
  JpegScan scan(jpeg, absl::string_view(file).substr(file.size() - jpeg.src->bytes_in_buffer));
  for (size_t i = 0; i < size_t{jpeg.MCUs_per_row} * jpeg.MCU_rows_in_scan; ++i) {
    Unit ours;
    Unit theirs;
    jpeg.entropy->decode_mcu(&jpeg, theirs.addresses);
    if (!scan.ReadUnit(ours.addresses)) return testing::AssertionFailure() << "gave up at " << i;
    if (std::memcmp(ours.blocks, theirs.blocks, sizeof ours.blocks) != 0) {
      return testing::AssertionFailure() << "unit " << i << " differs";
    }
  }
  if (scan.Finish(0) && scan.rest().substr(0, 2) == "\xff\xd9") return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the scan does not end at the end marker";
}

RC_GTEST_PROP(JpegScanTest, GivesTheCoefficientsOfTheLibrary, ()) {
  const auto draw = [](int low, int high) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
  };
  cv::Mat pixels(draw(1, 200), draw(1, 200), CV_8UC3);
  cv::RNG(draw(1, 9999)).fill(pixels, cv::RNG::NORMAL, 128, 1 << draw(0, 9));
  const int quality = draw(0, 2) == 0 ? 100 : draw(1, 100);
  const bool grey = draw(0, 3) == 0;
  const int across = draw(1, 4);
  const int down = draw(1, 2);
  const bool own_tables = draw(0, 1) == 1;
  const int restart_interval = draw(0, 1) * draw(1, 30);
  const testing::AssertionResult verdict =
      ReadsAsTheLibraryDoes(JpegOf(pixels, [&](jpeg_compress_struct& jpeg) {
        if (grey) jpeg_set_colorspace(&jpeg, JCS_GRAYSCALE);
        jpeg_set_quality(&jpeg, quality, TRUE);
        jpeg.comp_info[0].h_samp_factor = across;
        jpeg.comp_info[0].v_samp_factor = down;
        jpeg.optimize_coding = own_tables;
        jpeg.restart_interval = restart_interval;
      }));
  if (!verdict) RC_FAIL(verdict.message());
}

using JpegScanOnPhotos = WithTestData;

TEST_F(JpegScanOnPhotos, GivesTheCoefficientsOfTheLibrary) {
  int count = 0;
  for (const char* folder : {"frames", "coco/images"}) {
    for (const auto& entry : std::filesystem::directory_iterator(DataPath(folder))) {
      const std::string file = ReadBytes(entry.path());
      if (!JpegScan::Suits(StartedJpeg(file).get())) continue;
      EXPECT_TRUE(ReadsAsTheLibraryDoes(file)) << entry.path();
      ++count;
    }
  }
  EXPECT_GT(count, 250);
}

}  // namespace
}  // namespace spotter::test
