#include "engine/detect/detector.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include "engine/detect/nms.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

TEST(Detector, NamesAFileThatItCannotRead) {
  EXPECT_TRUE(Refused(Detector::Load({.model = "/no/such.onnx"}), "/no/such.onnx: cannot read"));
  EXPECT_TRUE(Refused(Detector::Load({.config = "/no/such.yaml"}), "/no/such.yaml: cannot read"));
  EXPECT_TRUE(Refused(Detector::Load({.labels = SPOTTER_SOURCE}), "cannot read"));
}

TEST(Detector, HasAUtf8NameWhateverItsFileIsCalled) {
  const TemporaryFolder folder;
  for (const auto& [stem, name] : {std::pair{"mod\xe8le", "mod\ufffdle"}, {"modèle", "modèle"}}) {
    const std::filesystem::path file = folder.path() / absl::StrCat(stem, ".onnx");
    std::filesystem::copy_file(SPOTTER_SOURCE "/models/builtin.onnx", file);
    EXPECT_EQ(Must(Detector::Load({.model = file}))->info().name, name);
  }
}

TEST(Detector, ListsEveryFileThatItRead) {
  const TemporaryFolder folder;
  const auto at = [&](const char* name) { return folder.path() / name; };
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(ReadBytes(SPOTTER_SOURCE "/models/builtin.onnx")));
  WriteBytes(at("whole.onnx"), model.SerializeAsString());
  onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
  WriteBytes(at("weights"), tensor.raw_data());
  tensor.clear_raw_data();
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.add_external_data()->set_key("location");
  tensor.mutable_external_data(0)->set_value("weights");
  WriteBytes(at("split.onnx"), model.SerializeAsString());
  const auto builtin = Must(Detector::Load({}));
  WriteBytes(at("a.txt"), absl::StrJoin(builtin->info().labels, "\n"));
  std::filesystem::copy_file(at("a.txt"), at("b.txt"));
  WriteBytes(at("list.yaml"), "models: [{file: split.onnx, labels: a.txt}]");

  EXPECT_THAT(builtin->info().files, testing::IsEmpty());
  const auto both = Must(Detector::LoadAll(
      {.model = at("whole.onnx"), .labels = at("b.txt"), .config = at("list.yaml")}));
  EXPECT_THAT(both.at(0)->info().files,
              testing::ElementsAre(at("whole.onnx"), at("b.txt"), at("list.yaml")));
  EXPECT_THAT(both.at(1)->info().files,
              testing::ElementsAre(at("split.onnx"), at("weights"), at("a.txt"), at("list.yaml")));
}

absl::StatusOr<DetectResult> DetectInPhoto(const Detector& detector,
                                           const DetectOptions& options = {},
                                           cpu::ThreadPool* pool = nullptr) {
  const std::string jpeg = ReadBytes(SPOTTER_SOURCE "/docs/images/astronaut.jpg");
  Detector::Workspace workspace(pool);
  const EncodedPicture picture = {{reinterpret_cast<const uint8_t*>(jpeg.data()), jpeg.size()}};
  return detector.Detect(picture, options, workspace);
}

class FloatDetector : public WithTestData {};

TEST_F(FloatDetector, FindsTheSamePersonOnEveryInstructionSet) {
  const auto best_on = [&](cpu::Isa isa) {
    const auto detector =
        Must(Detector::Load({.model = DataPath("models/dilated_in.onnx"), .isa = isa}));
    return Must(DetectInPhoto(*detector)).detections.at(0);
  };
  const Detection best = best_on(cpu::BestIsa());
  EXPECT_EQ(best.class_id, 0);
  EXPECT_GT(IntersectionOverUnion(best.box, {20, 15, 365, 512}), 0.7f);
  for (const cpu::Isa isa : cpu::SupportedIsas()) {
    const Detection found = best_on(isa);
    EXPECT_GT(IntersectionOverUnion(found.box, best.box), 0.99f) << ToString(isa);
    EXPECT_NEAR(found.score, best.score, 0.005f) << ToString(isa);
  }
}

TEST(BuiltinModel, FindsThePersonOnEveryInstructionSet) {
  for (const cpu::Isa isa : cpu::SupportedIsas()) {
    const DetectResult found =
        Must(DetectInPhoto(*Must(Detector::Load({.isa = isa})), {.labels = {"person"}}));
    ASSERT_EQ(found.detections.size(), 1) << ToString(isa);
    EXPECT_GT(IntersectionOverUnion(found.detections[0].box, {20, 15, 365, 512}), 0.7f)
        << ToString(isa);
  }
}

TEST(BuiltinModel, GivesThreadsThatShareItTheSameAnswer) {
  const auto detector = Must(Detector::Load({}));
  const float alone = Must(DetectInPhoto(*detector)).detections.at(0).score;
  cpu::ThreadPool pool(3);
  std::vector<std::jthread> callers;
  for (int rounds = 1; rounds <= 3; ++rounds) {
    callers.emplace_back([&, rounds] {
      for (int round = 0; round < 2 * rounds; ++round) {
        EXPECT_NEAR(Must(DetectInPhoto(*detector, {}, &pool)).detections.at(0).score, alone, 1e-5f);
      }
    });
  }
}

TEST(BuiltinModel, FindsNothingInFlatColoursOrNoise) {
  const auto detector = Must(Detector::Load({}));
  Detector::Workspace workspace;
  std::mt19937 random(1);
  for (const auto& [width, height] : {std::pair(640, 480), {352, 352}, {90, 160}}) {
    for (const auto& [format, channels] :
         {std::pair(PixelFormat::kRgb, 3), {PixelFormat::kGray, 1}}) {
      for (const auto& [least, most] :
           {std::pair(0, 0), {114, 114}, {255, 255}, {0, 8}, {100, 160}, {0, 255}}) {
        std::vector<uint8_t> pixels(static_cast<size_t>(width * height * channels));
        std::uniform_int_distribution level(least, most);
        std::ranges::generate(pixels, [&] { return static_cast<uint8_t>(level(random)); });
        const RawPicture frame = {format, width, height, pixels};
        EXPECT_THAT(Must(detector->Detect(frame, {}, workspace)).detections, testing::IsEmpty())
            << width << "x" << height << "x" << channels << ", from " << least << " to " << most;
      }
    }
  }
}

TEST(BuiltinModel, NamesABadOption) {
  const auto detector = Must(Detector::Load({}));
  for (const float bad : {-0.1f, 1.1f, std::nanf("")}) {
    EXPECT_TRUE(Refused(DetectInPhoto(*detector, {.min_score = bad}), "min_score is"));
    EXPECT_TRUE(Refused(DetectInPhoto(*detector, {.max_overlap_iou = bad}), "max_overlap_iou is"));
  }
  EXPECT_TRUE(Refused(DetectInPhoto(*detector, {.max_detections = 0}), "max_detections is 0"));
  EXPECT_TRUE(
      Refused(DetectInPhoto(*detector, {.labels = {"yeti\n"}}), "unknown label \"yeti\\n\""));
  EXPECT_TRUE(
      Refused(DetectInPhoto(*detector, {.label_min_scores = {{"yeti", 0}}}), "unknown label"));
  EXPECT_TRUE(
      Refused(DetectInPhoto(*detector, {.label_min_scores = {{"dog", NAN}}}), "min_score of dog"));
}

}  // namespace
}  // namespace spotter::test
