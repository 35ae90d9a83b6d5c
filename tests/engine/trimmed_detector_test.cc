// Detectors of a fixed input size, on a canvas that is trimmed.

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include "engine/detect/detector.h"
#include "engine/detect/nms.h"
#include "tests/engine/models.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

// How a picture is prepared for a head of 128x128 that chooses `count` of its 256 cells.
std::string PreprocessingOf(int count, const std::string& settings, bool exact = false) {
  const std::string graph = R"(
    (float[1,3,128,128] x, float[5,3,8,8] w) => (float y) {
      map = Conv<strides = [8,8]>(x, w)  unit = Sigmoid(map)
      s = Constant<value_ints = [1,5,256]>()  columns = Reshape(unit, s)
      rows = Transpose<perm = [0,2,1]>(columns)  best = ReduceMax<axes = [2]>(rows)
      k = Constant<value_ints = [$K]>()  top, index = TopK<axis = 1>(best, k)
      wide = Constant<value_ints = [1,1,5]>()  all = Expand(index, wide)
      chosen = GatherElements<axis = 1>(rows, all)  class = Floor(top)
      y = Concat<axis = 2>(chosen, class)
    })";
  const std::string model = OnnxFile(absl::StrReplaceAll(graph, {{"$K", absl::StrCat(count)}}));
  const TemporaryFolder folder;
  const std::filesystem::path config = folder.path() / "model.yaml";
  WriteBytes(config, "family: yolov10\nlabels: [thing]\n" + settings);
  return Must(Detector::Load({.model_bytes = model, .config = config, .exact = exact}))
      ->info()
      .preprocessing;
}

TEST(TrimmedDetector, KeepsAsManyCellsAsItsGraphChooses) {
  const std::string pixels = "boxes: corner_pixels";
  EXPECT_THAT(PreprocessingOf(64, pixels), EndsWith("multiple of 32"));
  EXPECT_THAT(PreprocessingOf(65, pixels), EndsWith("multiple of 64"));
  EXPECT_THAT(PreprocessingOf(129, pixels), Not(HasSubstr("multiple")));
}

TEST(TrimmedDetector, KeepsTheWholeCanvasWhereItMatters) {
  EXPECT_THAT(PreprocessingOf(8, "boxes: corner_pixels", /*exact=*/true),
              Not(HasSubstr("multiple")));
  EXPECT_THAT(PreprocessingOf(8, "boxes: corner_fractions"), Not(HasSubstr("multiple")));
  EXPECT_THAT(PreprocessingOf(8, "boxes: corner_pixels\nfit: unpadded"), EndsWith("stretched"));
}

class TrimmedExport : public WithTestData, public testing::WithParamInterface<const char*> {};

TEST_P(TrimmedExport, FindsTheBestBoxOfTheWholeCanvas) {
  const std::string jpeg = ReadBytes(DataPath("frames/1080p_0.jpg"));
  const EncodedPicture frame = {{reinterpret_cast<const uint8_t*>(jpeg.data()), jpeg.size()}};
  const auto detect = [&](bool exact) {
    const auto detector = Must(Detector::Load(
        {.model = DataPath(absl::StrCat("models/", GetParam(), ".onnx")), .exact = exact}));
    EXPECT_EQ(detector->info().preprocessing.ends_with("multiple of 32"), !exact);
    Detector::Workspace workspace;
    return Must(detector->Detect(frame, {}, workspace)).detections;
  };
  const Detection best = detect(true).at(0);
  const auto is_the_same = [&](const Detection& found) {
    return found.class_id == best.class_id && IntersectionOverUnion(found.box, best.box) > 0.8f;
  };
  EXPECT_THAT(detect(false), testing::Contains(testing::Truly(is_the_same)));
}

INSTANTIATE_TEST_SUITE_P(, TrimmedExport,
                         testing::Values("yolox_nano", "yolov5n_fp16", "yolov8n_f32",
                                         "yolov8n_qdq_int8", "yolov8n_dynquant_u8",
                                         "yolo11n_320_f32", "nanodet_m_320", "yunet_n_640_640",
                                         "retinaface_mnet025_640"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace spotter::test
