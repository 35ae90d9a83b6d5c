// Each family reads a box whose place is worked out by hand. The picture is twice the canvas's
// size.

#include <cmath>
#include <numbers>

#include "engine/detect/head.h"
#include "tests/engine/detect/fake_model.h"

namespace spotter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Metadata = std::map<std::string, std::string>;

constexpr float kLog2 = std::numbers::ln2_v<float>;

float Logit(float probability) { return std::log(probability / (1 - probability)); }

// Loads the model as that family, and gives what it finds.
std::vector<float> FoundAs(const std::string& family, const FakeModel& model,
                           const std::string& description = "", int64_t height = 128) {
  const auto detector = Must(model.Load(description));
  EXPECT_EQ(detector->info().family, family);
  return Found(*detector, height);
}

Metadata Ultralytics(const Metadata& more = {}) {
  Metadata metadata = more;
  metadata.insert({{"names", "{0: 'nut', 1: \"o'ring\"}"}, {"stride", "32"}, {"task", "detect"}});
  return metadata;
}

// [1,cells,columns], with each cell's centre and a size of 8 in its row, divided by `unit`.
FakeOutput Decoded(int64_t columns, float unit = 1) {
  FakeOutput output("y", {1, kCells, columns});
  for (int64_t row = 0; row < kCells; ++row) {
    const Cell cell = Grid::Of({8, 16, 32}).CellAt(row, {64, 64});
    output.Row(row, {(cell.x + 0.5f) * cell.stride / unit, (cell.y + 0.5f) * cell.stride / unit,
                     8 / unit, 8 / unit});
  }
  return output;
}

FakeOutput Transposed(const FakeOutput& rows) {
  const int64_t columns = rows.shape[2];
  FakeOutput output(rows.name, {1, columns, rows.shape[1]});
  for (int64_t row = 0; row < rows.shape[1]; ++row)
    output.Column(row, {&rows.values[row * columns], &rows.values[row * columns] + columns});
  return output;
}

// The box with centre (40, 20) and size 32x16 on the canvas.
auto IsTheBox(float score, float class_id, const std::vector<float>& landmarks = {}) {
  std::vector<float> values = {48, 24, 112, 56, score, class_id};
  values.append_range(landmarks);
  return Are(values);
}

FakeOutput RawYolox() {
  return FakeOutput("y", {1, kCells, 7})
      .Row(kChosenCell, {0.5f, 0.25f, kLog2, 0, 0.8f, 0.1f, 0.5f});
}

FakeOutput Yolov8() {
  return Transposed(Decoded(6).Row(kChosenCell, {40, 20, 32, 16, 0.3f, 0.6f}));
}

TEST(SpotterFamily, MovesTheCellsAnchorByItsDeltas) {
  // The anchor has centre (40, 24) and side 64. It moves by (-8, 4), and shrinks to 32x16.
  const FakeModel model = {{FakeOutput("deltas", {1, kCells, 4})
                                .Row(kChosenCell, {-0.5f, 0.25f, -2 * kLog2, -4 * kLog2}),
                            FakeOutput("scores", {1, kCells, 2}).Row(kChosenCell, {0.9f, 0.3f})}};
  EXPECT_THAT(FoundAs("spotter", model), Are({32, 40, 96, 72, 0.9f, 0}));
}

TEST(YoloxFamily, DecodesACellIntoSourcePixels) {
  const FakeModel model = {{RawYolox()}};
  EXPECT_THAT(FoundAs("yolox", model), IsTheBox(0.4f, 1));
  EXPECT_THAT(FoundAs("yolox", model, "", 40), Are({48, 24, 112, 40, 0.4f, 1}));
  EXPECT_THAT(FoundAs("yolox", model, "", 20), Are({})) << "the box lies in the padding";
}

TEST(YoloxFamily, TakesSidesThatAreNoMultipleOfItsStrides) {
  // The maps are 8x7, 4x4 and 2x2.
  const FakeModel model = {
      .outputs = {FakeOutput("y", {1, 76, 6}).Row(56 + 6, {0.5f, 0.25f, kLog2, 0, 1, 0.5f})},
      .inputs = {{.shape = {1, 3, 50, 64}}}};
  EXPECT_THAT(FoundAs("yolox", model, "", 100), IsTheBox(0.5f, 0));
}

TEST(YoloxFamily, IsToldFromYolov6WhenBothDecodeTheirBoxes) {
  FakeOutput output = Decoded(7).Row(kChosenCell, {40, 20, 32, 16, 0.8f, 0.1f, 0.5f});
  EXPECT_THAT(FoundAs("yolox", {{output.Through("Exp")}}), IsTheBox(0.4f, 1));
  const FakeModel yolov6 = {{output.Through("Mul")}};
  EXPECT_TRUE(Refused(yolov6.Load(), "YOLOv6 is read as yolov5"));
  EXPECT_THAT(FoundAs("yolov5", yolov6, "family: yolov5"), IsTheBox(0.4f, 1));
}

TEST(Yolov5Family, MultipliesObjectnessAndClassOnACentredPicture) {
  FakeOutput output("y", {1, 3 * kCells, 7});
  EXPECT_TRUE(
      Refused(FakeModel{{output.Row(200, {1, 1, 1, 1, 0.8f, 0.5f})}}.Load(), "not decoded"));
  Grid grid = Grid::Of({8, 16, 32}, 3);
  grid.by_anchor = true;
  for (int64_t row = 0; row < 3 * kCells; ++row) {
    const Cell cell = grid.CellAt(row, {64, 64});
    output.Row(row, {(cell.x + 0.5f) * cell.stride, (cell.y + 0.5f) * cell.stride, 8, 8});
  }
  const FakeModel model = {{output.Row(200, {40, 20, 32, 16, 0.8f, 0.5f, 0.1f})}};
  EXPECT_THAT(FoundAs("yolov5", model), IsTheBox(0.4f, 0));
  // A picture of 64x48 on the canvas lies 8 rows down.
  EXPECT_THAT(FoundAs("yolov5", model, "", 96), Are({48, 8, 112, 40, 0.4f, 0}));
}

TEST(Yolov5Family, DecodesMapsWithTheStatedAnchors) {
  // The second anchor of cell (2, 1) at stride 16. Its width is doubled.
  const std::vector<float> logits = {0, Logit(0.375f), Logit(std::sqrt(0.5f)), 0, Logit(0.8f), 0};
  const std::string anchors = "strides: [16, 32]\nanchors: [[5, [16, 16]], [[9, 7], 50]]";
  const FakeModel by_anchor = {{FakeOutput("p4", {1, 2, 4, 4, 6}, -9).Row(16 + 6, logits),
                                FakeOutput("p5", {1, 2, 2, 2, 6}, -9)}};
  EXPECT_THAT(FoundAs("yolov5", by_anchor, anchors), IsTheBox(0.4f, 0));
  EXPECT_TRUE(Refused(by_anchor.Load(), "need their anchors"));

  std::vector<float> channels(6, -9);
  channels.append_range(logits);
  const FakeModel by_channel = {{FakeOutput("p4", {1, 12, 4, 4}, -9).Column(6, channels),
                                 FakeOutput("p5", {1, 12, 2, 2}, -9)}};
  EXPECT_THAT(FoundAs("yolov5", by_channel, anchors), IsTheBox(0.4f, 0));
}

TEST(Yolov8Family, ReadsEachFormOfItsOutput) {
  EXPECT_THAT(FoundAs("yolov8", {{Yolov8()}}), IsTheBox(0.6f, 1));
  EXPECT_THAT(FoundAs("yolov8", {{Transposed(Yolov8()).Through("Mul")}, Ultralytics()}),
              IsTheBox(0.6f, 1));
  const FakeOutput fractions =
      Decoded(6, 64).Row(kChosenCell, {0.625f, 0.3125f, 0.5f, 0.25f, 0.3f, 0.6f});
  EXPECT_THAT(FoundAs("yolov8", {{Transposed(fractions)}}), IsTheBox(0.6f, 1));

  FakeOutput corners = Decoded(4);
  for (int64_t row = 0; row < kCells; ++row) {
    const float x = corners.values[4 * row];
    const float y = corners.values[4 * row + 1];
    corners.Row(row, {x - 3, y - 3, x + 3, y + 3});
  }
  const FakeModel pair = {{FakeOutput("classes", {1, 2, kCells}).Column(kChosenCell, {0.3f, 0.6f}),
                           corners.Row(kChosenCell, {24, 12, 56, 28})}};
  EXPECT_TRUE(Refused(pair.Load(), "fits no family"));
  EXPECT_THAT(FoundAs("picodet", pair, "family: picodet\nhead: yolov8"), IsTheBox(0.6f, 1));
}

TEST(Yolov8Family, RefusesAHeadThatIsCutBeforeItsDecoding) {
  const FakeOutput distances("y", {1, 6, kCells}, 0.5f);
  EXPECT_TRUE(Refused(FakeModel{{distances}, Ultralytics()}.Load(), "not decoded"));
  EXPECT_TRUE(Refused(FakeModel{{Transposed(RawYolox())}}.Load(), "not decoded"));
}

TEST(Yolov8Family, TakesNoKeyPointMaskWeightOrAngleForAClass) {
  const FakeOutput output =
      Transposed(Decoded(9).Row(kChosenCell, {40, 20, 32, 16, 0.3f, 0.6f, 30, 21, 0.9f}));
  EXPECT_THAT(
      FoundAs("yolov8", {{output}, Ultralytics({{"task", "pose"}, {"kpt_shape", "[1, 3]"}})}),
      IsTheBox(0.6f, 1, {60, 42, 0.9f}));
  EXPECT_THAT(FoundAs("yolov8", {{output, {"prototypes", {1, 3, 16, 16}}}}), IsTheBox(0.6f, 1));
  EXPECT_TRUE(Refused(FakeModel{{output}}.Load(), "scores outside 0 to 1"));
  EXPECT_TRUE(
      Refused(FakeModel{{Yolov8()}, Ultralytics({{"task", "obb"}})}.Load(), "turned boxes"));
}

TEST(Yolov10Family, KeepsTheBoxesThatItsGraphSelected) {
  const FakeOutput output = FakeOutput("y", {1, 5, 6})
                                .Row(0, {24, 12, 56, 28, 0.9f, 1})
                                .Row(1, {24, 12, 56, 29, 0.8f, 1})
                                .Row(2, {0, 0, 9, 9, 0.7f, -1})
                                .Through("TopK");
  const auto detector = Must(FakeModel{{output}, Ultralytics()}.Load());
  EXPECT_EQ(detector->info().family, "yolov10");
  EXPECT_THAT(detector->info().labels, ElementsAre("nut", "o'ring"));
  EXPECT_THAT(Found(*detector), Are({48, 24, 112, 56, 0.9f, 1, 48, 24, 112, 58, 0.8f, 1}));
  EXPECT_THAT(Found(*detector, 128, {.max_overlap_iou = 0.5f}), IsTheBox(0.9f, 1));
  EXPECT_TRUE(Refused(FakeModel{{output}}.Load(), "list them with --labels"));

  Detector::Workspace workspace;
  const std::vector<uint8_t> pixel = {0};
  EXPECT_TRUE(Refused(Must(FakeModel{{output}}.Load("labels: [nut]"))
                          ->Detect(RawPicture{PixelFormat::kGray, 1, 1, pixel}, {}, workspace),
                      "gave class 1, but has only 1 labels"));
}

TEST(Yolov10Family, CountsTheClassesThatItsGraphRanks) {
  const FakeModel model = {{FakeOutput("y", {1, 5, 6}).Through("Mod")}};
  EXPECT_THAT(Must(model.Load())->info().labels, ElementsAre("class_0", "class_1", "class_2"));
  EXPECT_TRUE(Refused(model.Load("labels: [a, b]"), "the model has 3 classes"));
}

TEST(Yolov10Family, MayHaveAsManyRowsAsItFinds) {
  FakeOutput output = FakeOutput("y", {1, 1, 6}).Row(0, {24, 12, 56, 28, 0.9f, 1});
  output.only_if_darker = 110.0f / 255;
  EXPECT_THAT(FoundAs("yolov10", {{output}, Ultralytics()}), IsTheBox(0.9f, 1));
  EXPECT_THAT(FoundAs("yolov10", {{output}, Ultralytics()}, "", 120), Are({})) << "it is padded";
}

TEST(Yolov10Family, FailsOnRowsThatABlankPictureDidNotShow) {
  const auto detect = [](const std::vector<float>& row) {
    FakeOutput output = FakeOutput("y", {1, 1, 6}).Row(0, row);
    output.only_if_darker = 110.0f / 255;
    const auto detector = Must(FakeModel{{output}, Ultralytics()}.Load());
    EXPECT_THAT(detector->info().family_reason, HasSubstr("assumed"));
    Detector::Workspace workspace;
    const std::vector<uint8_t> pixel = {0};
    return detector->Detect(RawPicture{PixelFormat::kGray, 1, 1, pixel}, {}, workspace);
  };
  EXPECT_TRUE(Refused(detect({24, 12, 56, 28, 0, 0.9f}), "a box, a score and a class"));
  EXPECT_TRUE(Refused(detect({0.2f, 0.1f, 0.5f, 0.6f, 0.9f, 1}), "fractions"));
}

TEST(Yolov10Family, ReadsNamedOutputsOnlyWhenItIsNamed) {
  FakeOutput labels("labels", {1, 1}, 1);
  labels.integers = true;
  const FakeModel model = {{FakeOutput("dets", {1, 1, 5}).Row(0, {24, 12, 56, 28, 0.9f}), labels}};
  EXPECT_TRUE(Refused(model.Load("labels: [a, b]"), "fits no family"));
  EXPECT_THAT(FoundAs("yolox", model, "family: yolox\nhead: yolov10\nlabels: [a, b]"),
              IsTheBox(0.9f, 1));
}

TEST(RtdetrFamily, IsToldFromYolov10ThoughBothGiveSixColumns) {
  FakeOutput output = FakeOutput("y", {1, 3, 6}).Row(1, {0.625f, 0.3125f, 0.5f, 0.25f, 0.9f, 1});
  EXPECT_TRUE(Refused(FakeModel{{output}, Ultralytics()}.Load(), "may be corners or centres"));
  EXPECT_THAT(FoundAs("rtdetr", {{output.Through("GridSample")}, Ultralytics()}),
              IsTheBox(0.9f, 1));
  // Here the last column is a second class, and the picture is stretched.
  output.Row(1, {0.625f, 0.3125f, 0.5f, 0.25f, 0.9f, 0.2f});
  EXPECT_THAT(FoundAs("rtdetr", {{output}, Ultralytics()}, "", 64),
              Are({48, 12, 112, 28, 0.9f, 0}));
}

TEST(RtdetrFamily, ScalesItsOwnBoxesToTheSizeThatItIsGiven) {
  FakeOutput labels("labels", {1, 1}, 1);
  labels.integers = true;
  const FakeModel model = {.outputs = {labels,
                                       FakeOutput("boxes", {1, 1, 4}).Row(0, {24, 12, 56, 28}),
                                       {"scores", {1, 1}, 0.9f}},
                           .inputs = {{}, {"orig_target_sizes", DataType::kS64, {-1, 2}}}};
  EXPECT_THAT(FoundAs("rtdetr", model, "labels: [a, b]"), IsTheBox(0.9f, 1));
}

FakeOutput QueryBoxes(const std::string& tail) {
  return FakeOutput("boxes", {1, 3, 4}, 0.5f).Row(2, {0.625f, 0.3125f, 0.5f, 0.25f}).Through(tail);
}

TEST(DetrFamily, SharesASoftmaxWithNoObject) {
  const FakeOutput logits = FakeOutput("logits", {1, 3, 3})
                                .Row(0, {0, 0, 9})
                                .Row(1, {0, 0, 9})
                                .Row(2, {0, std::log(4.0f), std::log(5.0f)});
  EXPECT_THAT(FoundAs("detr", {{logits, QueryBoxes("MatMul")}}), IsTheBox(0.4f, 1));
  EXPECT_EQ(Must(FakeModel{{{"logits", {1, 3, 92}}, QueryBoxes("MatMul")}}.Load("family: detr"))
                ->info()
                .labels.at(17),
            "cat");
}

TEST(DetrFamily, WithSigmoidsMustBeNamedUnlessItCountsCocosClasses) {
  const auto with_classes = [](int64_t classes) {
    return FakeModel{
        {FakeOutput("logits", {1, 3, classes}, -9).Row(2, {-1, Logit(0.4f)}).Through("GridSample"),
         QueryBoxes("MatMul")}};
  };
  EXPECT_TRUE(Refused(with_classes(5).Load(),
                      "fits the families deformable_detr and rtdetr; choose one with --family"));
  EXPECT_THAT(FoundAs("rtdetr", with_classes(5), "family: rtdetr"), IsTheBox(0.4f, 1));
  EXPECT_THAT(FoundAs("rtdetr", with_classes(80)), IsTheBox(0.4f, 1));
  EXPECT_THAT(FoundAs("deformable_detr", with_classes(91)), IsTheBox(0.4f, 1));
}

// For each stride, an output of each of these widths. `chosen` goes into cell (2, 1) at stride 16.
FakeModel Levels(const Strides& strides, const std::vector<std::vector<float>>& chosen,
                 int64_t anchors = 1) {
  FakeModel model;
  for (const std::vector<float>& row : chosen) {
    for (const int64_t stride : strides) {
      FakeOutput& output = model.outputs.emplace_back(
          absl::StrCat("y", model.outputs.size()),
          Shape{1, Grid::Of({stride}, anchors).RowCount({64, 64}), std::ssize(row)});
      if (stride == 16) output.Row(7 * anchors - 1, row);
    }
  }
  return model;
}

TEST(NanodetFamily, TakesTheMeanOfEachSidesBins) {
  // From (40, 24): 1, 0.75, 1 and 0.25 strides.
  std::vector<float> bins(32, -99);
  bins[1] = bins[8] = bins[16] = bins[18] = bins[25] = 0;
  bins[9] = bins[24] = std::log(3.0f);
  EXPECT_THAT(FoundAs("nanodet", Levels({8, 16, 32}, {{0.1f, 0.7f}, bins})), IsTheBox(0.7f, 1));
  EXPECT_THAT(FoundAs("picodet", Levels({8, 16, 32, 64}, {bins, {0.1f, 0.7f}})), IsTheBox(0.7f, 1));
  const auto joined = [&](int64_t cells) {
    std::vector<float> row = bins;
    row.insert(row.begin(), {0.1f, 0.7f});
    return FakeModel{{FakeOutput("y", {1, cells, 34}).Row(kChosenCell, row)}};
  };
  EXPECT_THAT(FoundAs("nanodet", joined(kCells)), IsTheBox(0.7f, 1));
  EXPECT_THAT(FoundAs("nanodet_plus", joined(kCells + 1)), Are({32, 8, 96, 40, 0.7f, 1}));
  std::vector<float> as_many_classes(32);
  as_many_classes[5] = 0.7f;
  EXPECT_THAT(FoundAs("nanodet", Levels({8, 16, 32}, {bins, as_many_classes})), IsTheBox(0.7f, 5));
}

TEST(FcosFamily, ScoresByTheGeometricMeanWithCentredness) {
  const FakeModel model = Levels({8, 16, 32}, {{0.1f, 0.9f}, {1, 0.75f, 1, 0.25f}, {0.4f}});
  EXPECT_TRUE(Refused(model.Load(), "the family must be named"));
  EXPECT_THAT(FoundAs("fcos", model, "family: FCOS"), IsTheBox(0.6f, 1));

  const FakeModel maps = {{FakeOutput("c4", {1, 2, 4, 4}, -9).Column(6, {0, Logit(0.9f)}),
                           FakeOutput("b4", {1, 4, 4, 4}, 30).Column(6, {8, 4, 24, 12}),
                           {"c5", {1, 2, 2, 2}, -9},
                           {"b5", {1, 4, 2, 2}, 60}}};
  EXPECT_THAT(FoundAs("fcos", maps, "family: fcos\ncell_centre: 0"), IsTheBox(0.9f, 1));
  EXPECT_THAT(Must(maps.Load("family: fcos\ndistances: strides"))->info().family_reason,
              HasSubstr("distances in strides"));
}

std::vector<float> Offsets() { return {0, 0, 1, 0, 0, 1, -1, 0, 0.5f, 0.25f}; }
// Those, in strides of 16 from (32, 16), and doubled.
std::vector<float> Points() { return {64, 32, 96, 32, 64, 64, 32, 32, 80, 40}; }

TEST(YunetFamily, GivesFiveLandmarks) {
  const FakeModel model = Levels({8, 16, 32}, {{0.5f}, {0.8f}, {0.5f, 0.25f, kLog2, 0}, Offsets()});
  EXPECT_THAT(FoundAs("yunet", model), IsTheBox(0.4f, 0, Points()));
  EXPECT_THAT(Must(model.Load())->info().labels, ElementsAre("face"));
}

TEST(ScrfdFamily, MeasuresFromTheCellsCorner) {
  const std::vector<float> distances = {0.5f, 0.25f, 1.5f, 0.75f};
  EXPECT_THAT(FoundAs("scrfd", Levels({8, 16, 32}, {{0.7f}, distances, Offsets()}, 2)),
              IsTheBox(0.7f, 0, Points()));
  EXPECT_THAT(FoundAs("scrfd", Levels({8, 16, 32}, {{0.7f}, distances}, 2)), IsTheBox(0.7f, 0));
}

TEST(RetinafaceFamily, MovesAPriorAndItsLandmarks) {
  // The prior has centre (40, 24) and side 64.
  const int64_t row = 2 * kChosenCell;
  const FakeModel model = {
      {FakeOutput("a", {1, 2 * kCells, 4}).Row(row, {0, -0.625f, -5 * kLog2, -10 * kLog2}),
       FakeOutput("b", {1, 2 * kCells, 2}).Row(row, {0.3f, 0.7f}),
       FakeOutput("c", {1, 2 * kCells, 10})
           .Row(row, {0, 0, 2.5f, 0, 0, 2.5f, -2.5f, 0, 0, -2.5f})}};
  EXPECT_THAT(FoundAs("retinaface", model),
              IsTheBox(0.7f, 0, {80, 48, 112, 48, 80, 80, 48, 48, 80, 16}));
  EXPECT_THAT(Found(*Must(model.Load("variances: [0.2, 0.2]"))).at(1),
              testing::FloatNear(16, 1e-3f));
}

TEST(UltrafaceFamily, GivesTheSameBoxRawOrDecoded) {
  // The prior has centre (40, 24) and side 32.
  const int rows = 3 * 64 + 2 * 16 + 2 * 4 + 3;
  const int row = 3 * 64 + 2 * 6;
  const FakeOutput scores = FakeOutput("scores", {1, rows, 2}).Row(row, {0.3f, 0.7f});
  FakeOutput boxes("boxes", {1, rows, 4});
  EXPECT_THAT(FoundAs("ultraface", {{scores, boxes.Row(row, {0, -1.25f, 0, -5 * kLog2})}}),
              IsTheBox(0.7f, 0));
  EXPECT_THAT(
      FoundAs("ultraface",
              {{scores, boxes.Row(row, {0.375f, 0.1875f, 0.875f, 0.4375f}).Through("Exp")}}),
      IsTheBox(0.7f, 0));
}

TEST(Recognition, RefusesAFamilyThatWouldMisreadTheModel) {
  const FakeModel yolox = {{RawYolox()}};
  EXPECT_TRUE(
      Refused(yolox.Load("family: spotter"), "not spotter: its outputs are \"y\" [1,84,7]"));
  EXPECT_TRUE(Refused(yolox.Load("family: yolov5"), "its boxes are not decoded"));
  EXPECT_TRUE(Refused(yolox.Load("family: yolov8"), "its boxes are not decoded"));
  EXPECT_TRUE(Refused(yolox.Load("family: yolov10"), "not yolov10"));
  EXPECT_TRUE(Refused(yolox.Load("family: rtdetr"), "not rtdetr"));
  EXPECT_TRUE(
      Refused(yolox.Load("\nfamily: yolo"), "fake.yaml:2: family: unknown family \"yolo\""));
  for (const char* other : {"yolox", "yolov5", "yolov10", "nanodet", "yunet", "detr"})
    EXPECT_TRUE(Refused(FakeModel{{Yolov8()}}.Load(absl::StrCat("family: ", other)), other));
  EXPECT_TRUE(Refused(FakeModel{{{"y", {1, 1000}}}}.Load(),
                      "fits no family, with its outputs \"y\" [1,1000]; name one with --family"));
}

TEST(Recognition, ReportsAModelThatCannotWork) {
  FakeOutput coarse = Yolov8();
  coarse.Through("Mul").quantization_step = 1.66f;
  EXPECT_TRUE(Refused(FakeModel{{coarse}}.Load(), "scores are quantized in steps of 1.66"));
  EXPECT_TRUE(Refused(FakeModel{{RawYolox().Row(0, {0, 0, 0, 0, 3})}}.Load(), "outside 0 to 1"));
  EXPECT_TRUE(Refused(FakeModel{{RawYolox().Row(0, {NAN})}}.Load(), "gives NaN"));
  EXPECT_TRUE(Refused(FakeModel{{Transposed(Decoded(6))}}.Load(), "scores is exactly 0"));

  const FakeOutput many("scores", {1, 1, kMaxClasses + 1}, 0.1f);
  EXPECT_TRUE(
      Refused(FakeModel{{many, {"deltas", {1, 1, 4}}}}.Load("family: spotter\nstrides: [64]"),
              "65537 classes"));

  // Scores with a scale of their own may all round to 0 on a blank picture.
  FakeOutput scores("scores", {1, kCells, 2}, 0.001f);
  scores.Through("Mul").quantization_step = 1.0f / 255;
  FakeOutput deltas("deltas", {1, kCells, 4});
  deltas.Through("Mul").quantization_step = 0.2f;
  EXPECT_THAT(FoundAs("spotter", {{scores, deltas}}), Are({}));
}

}  // namespace
}  // namespace spotter::test
