#include "engine/detect/detector.h"

#include <cmath>
#include <thread>

#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>
#include <gmock/gmock.h>

#include "engine/detect/nms.h"
#include "tests/engine/models.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

constexpr int kCells = 64 + 16 + 4;  // Of a 64x64 canvas.
constexpr int kChosenCell = 64 + 6;  // Column 2, row 1, stride 16.

// A head output [1, kCells, row.size()] that is zero but for the chosen cell.
std::string Output(const std::string& name, const std::vector<float>& row) {
  std::vector<std::string> values(kCells * row.size(), "0.0");
  for (size_t i = 0; i < row.size(); ++i) {
    values[kChosenCell * row.size() + i] = std::to_string(row[i]);
  }
  return absl::Substitute("$0 = Constant<value = float[1,$1,$2] {$3}>()\n", name, kCells,
                          row.size(), absl::StrJoin(values, ","));
}

absl::StatusOr<std::unique_ptr<Detector>> Load(const std::string& outputs, const std::string& nodes,
                                               const std::string& family = "",
                                               const std::string& input = "1,3,64,64") {
  const TemporaryFolder folder;
  WriteBytes(folder.path() / "tiny.onnx",
             OnnxFile(absl::Substitute("(float[$0] x) => ($1) {$2}", input, outputs, nodes)));
  return Detector::Load({.model = folder.path() / "tiny.onnx", .family = family});
}

// The corners, score and class of each box on a grey picture twice the canvas's width.
std::vector<float> Found(const Detector& detector, int64_t height = 128) {
  const std::vector<uint8_t> pixels(128 * height, 100);
  Detector::Workspace workspace;
  const RawPicture picture = {PixelFormat::kGray, 128, height, pixels};
  std::vector<float> values;
  for (const auto& [box, score, id] : Must(detector.Detect(picture, {}, workspace)).detections) {
    values.insert(values.end(),
                  {box.x_min, box.y_min, box.x_max, box.y_max, score, static_cast<float>(id)});
  }
  return values;
}

auto Are(const std::vector<float>& values) { return Pointwise(FloatNear(1e-3f), values); }

TEST(YoloxFamily, DecodesACellIntoSourcePixels) {
  // Centre (2.5, 1.25) * 16 and size (2, 1) * 16, all doubled.
  const auto detector =
      Must(Load("float y", Output("y", {0.5f, 0.25f, std::log(2.0f), 0, 0.8f, 0.1f, 0.5f})));
  EXPECT_EQ(detector->info().name, "tiny");
  EXPECT_EQ(detector->info().family, "yolox");
  EXPECT_THAT(detector->info().labels, ElementsAre("class_0", "class_1"));
  EXPECT_THAT(Found(*detector), Are({48, 24, 112, 56, 0.4f, 1}));
  EXPECT_THAT(Found(*detector, /*height=*/40), Are({48, 24, 112, 40, 0.4f, 1}));
  EXPECT_THAT(Found(*detector, /*height=*/20), Are({})) << "the box lies in the padding";
}

TEST(SpotterFamily, MovesTheCellsAnchorByItsDeltas) {
  // The anchor has centre (40, 24) and side 64. It moves by (-8, 4), and shrinks to 32x16.
  const auto detector =
      Must(Load("float deltas, float scores",
                Output("scores", {0.9f, 0.3f}) +
                    Output("deltas", {-0.5f, 0.25f, 2 * std::log(0.5f), 2 * std::log(0.25f)})));
  EXPECT_EQ(detector->info().family, "spotter");
  EXPECT_THAT(Found(*detector), Are({32, 40, 96, 72, 0.9f, 0}));
}

TEST(Detector, RefusesAModelThatItWouldMisread) {
  const std::string head = Output("y", {0, 0, 0, 0, 1, 1});
  Must(Load("float y", head, "yolox"));
  EXPECT_TRUE(Refused(Load("float y", head, "spotter"), "not spotter: its outputs"));
  EXPECT_TRUE(Refused(Load("float y", head, "yolo"), "unknown family \"yolo\""));
  EXPECT_TRUE(Refused(Load("float y", head, "", "1,3,96,64"), "not [1,126,5+classes]"));
  EXPECT_TRUE(Refused(Load("float y", head, "", "1,64,64,3"), "must be F32 [1,3,H,W]"));
  EXPECT_TRUE(Refused(Load("float y", Output("y", {0, 0, 0, 0, 3, 1})), "outside 0 to 1"));
  EXPECT_TRUE(Refused(Load("float z", head + R"(
    a = GlobalAveragePool(x)  b = Squeeze(a)  first = Constant<value_int = 0>()
    c = Gather(b, first)  z = Mul(y, c))"),
                      "decode the boxes"));
  EXPECT_TRUE(Refused(Detector::Load({.model = "/no/such.onnx"}), "/no/such.onnx: cannot read"));
}

TEST(Detector, HasAUtf8NameWhateverItsFileIsCalled) {
  const TemporaryFolder folder;
  for (const auto& [stem, name] : {std::pair{"mod\xe8le", "mod\ufffdle"}, {"modèle", "modèle"}}) {
    const std::filesystem::path file = folder.path() / absl::StrCat(stem, ".onnx");
    std::filesystem::copy_file(SPOTTER_SOURCE "/models/builtin.onnx", file);
    EXPECT_EQ(Must(Detector::Load({.model = file}))->info().name, name);
  }
}

class BuiltinModel : public testing::Test {
 protected:
  static std::unique_ptr<Detector> LoadOn(cpu::Isa isa) {
    return Must(Detector::Load({.isa = isa}));
  }

  absl::StatusOr<DetectResult> Detect(const Detector& detector, const DetectOptions& options = {},
                                      cpu::ThreadPool* pool = nullptr) const {
    Detector::Workspace workspace(pool);
    const EncodedPicture picture = {{reinterpret_cast<const uint8_t*>(jpeg_.data()), jpeg_.size()}};
    return detector.Detect(picture, options, workspace);
  }

 private:
  std::string jpeg_ = ReadBytes(SPOTTER_SOURCE "/docs/images/astronaut.jpg");
};

TEST_F(BuiltinModel, FindsTheSamePersonOnEveryInstructionSet) {
  const Detection best = Must(Detect(*LoadOn(cpu::BestIsa()))).detections.at(0);
  EXPECT_EQ(best.class_id, 0);
  EXPECT_GT(IntersectionOverUnion(best.box, {20, 15, 365, 512}), 0.7f);
  for (const cpu::Isa isa : cpu::SupportedIsas()) {
    const Detection found = Must(Detect(*LoadOn(isa))).detections.at(0);
    EXPECT_GT(IntersectionOverUnion(found.box, best.box), 0.99f) << ToString(isa);
    EXPECT_NEAR(found.score, best.score, 0.005f) << ToString(isa);
  }
}

TEST_F(BuiltinModel, GivesThreadsThatShareItTheSameAnswer) {
  const auto detector = LoadOn(cpu::BestIsa());
  const float alone = Must(Detect(*detector)).detections.at(0).score;
  cpu::ThreadPool pool(3);
  std::vector<std::jthread> callers;
  for (int rounds = 1; rounds <= 3; ++rounds) {
    callers.emplace_back([&, rounds] {
      for (int round = 0; round < 2 * rounds; ++round) {
        EXPECT_NEAR(Must(Detect(*detector, {}, &pool)).detections.at(0).score, alone, 1e-5f);
      }
    });
  }
}

TEST_F(BuiltinModel, NamesABadOption) {
  const auto detector = LoadOn(cpu::BestIsa());
  for (const float bad : {-0.1f, 1.1f, std::nanf("")}) {
    EXPECT_TRUE(Refused(Detect(*detector, {.min_score = bad}), "min_score is"));
    EXPECT_TRUE(Refused(Detect(*detector, {.max_overlap_iou = bad}), "max_overlap_iou is"));
  }
  EXPECT_TRUE(Refused(Detect(*detector, {.max_detections = 0}), "max_detections is 0"));
  EXPECT_TRUE(Refused(Detect(*detector, {.labels = {"yeti\n"}}), "unknown label \"yeti\\n\""));
}

}  // namespace
}  // namespace spotter::test
