#include "engine/detect/description.h"

#include "tests/engine/detect/fake_model.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A YOLOX of two classes, which finds one box of score 0.4.
FakeModel Tiny(const std::vector<FakeInput>& inputs = {{}}) {
  return {
      .outputs = {FakeOutput("y", {1, kCells, 7}).Row(kChosenCell, {0, 0, 0, 0, 0.8f, 0.1f, 0.5f})},
      .inputs = inputs};
}

// What the network gets for a 64x32 picture of red 10, green 20 and blue 30.
std::vector<HostTensor> InputsOf(const FakeModel& model, const std::string& description = "") {
  std::vector<uint8_t> pixels;
  for (int i = 0; i < 64 * 32; ++i) pixels.insert(pixels.end(), {10, 20, 30});
  return Must(
      Must(model.Load(description))->InputsFor(RawPicture{PixelFormat::kRgb, 64, 32, pixels}));
}

// Of an NCHW input: the three channels in its first, middle and last row.
std::vector<float> Levels(const std::string& description) {
  const std::vector<float> values = InputsOf(Tiny(), description).at(0).Floats();
  std::vector<float> levels;
  for (const int64_t row : {0, 31, 63}) {
    for (int64_t channel = 0; channel < 3; ++channel)
      levels.push_back(values.at((channel * 64 + row) * 64));
  }
  return levels;
}

TEST(Description, StatesThePreprocessing) {
  EXPECT_THAT(Levels(""), Are({30, 20, 10, 30, 20, 10, 114, 114, 114}));
  EXPECT_THAT(Levels("fit: centered\npadding: 7"), Are({7, 7, 7, 30, 20, 10, 7, 7, 7}));
  EXPECT_THAT(Levels("fit: stretched\nchannels: RGB\nmean: [2, 4, 6]\nstd: [1, 2, 4]"),
              Are({8, 8, 6, 8, 8, 6, 8, 8, 6}));
  EXPECT_THAT(Levels("mean: 10\nscale: 1/10"), Are({2, 1, 0, 2, 1, 0, 10.4f, 10.4f, 10.4f}));
  // A family's levels stay with their colours.
  EXPECT_THAT(Levels("family: retinaface\nhead: yolox\nchannels: rgb"),
              Are({-113, -97, -74, -113, -97, -74, -123, -117, -104}));
  EXPECT_EQ(
      Must(Tiny().Load("family: nanodet\nhead: yolox"))->info().preprocessing,
      "BGR with mean 103.53 116.28 123.675 and std 57.375 57.12 58.395, centred, padded with 0");
}

TEST(Description, GivesTheThresholdsOfRequestsThatSetNone) {
  const auto detector = Must(Tiny().Load("thresholds: {min_score: 0.5, max_detections: 7}"));
  EXPECT_EQ(detector->info().thresholds.max_detections, 7);
  EXPECT_EQ(detector->info().thresholds.max_overlap_iou, 0.45f);
  EXPECT_THAT(Found(*detector), Are({}));
  EXPECT_THAT(Found(*detector, 128, {.min_score = 0.3f}), Are({48, 16, 80, 48, 0.4f, 1}));
}

TEST(Description, NamesTheLineOfAMistake) {
  for (const auto& [text, cause] : std::vector<std::pair<const char*, const char*>>{
           {"fit: corner\npading: 0", ":2: pading: unknown key"},
           {"thresholds:\n  score: 0.5", ":2: score: unknown key"},
           {"thresholds:\n  min_score: 50", ":2: min_score: expected a number from 0 to 1"},
           {"\n\nlabels: [a, b, c]", ":3: labels: there are 3 labels, but the model has 2 classes"},
           {"labels:\n  - a\n  - \"b\\n\"", R"(:3: labels: "b\n" is not UTF-8 text)"},
           {"labels: {0: a, b: c}", ":1: b: expected a class id"},
           {"labels: absent.txt", "absent.txt: cannot read the file"},
           {"std: [0.229, 0.224, 0.225]", ":1: std: pixels run from 0 to 255"},
           {"fit: corner\nfit: centred", ":2: fit: it is given twice"},
           {"fit: letterbox", ":1: fit: expected one of corner, centred, stretched, unpadded"},
           {"fit:\npadding: 0", ":1: fit: the value is missing"},
           {"mean: [1, 2]", ":1: mean: expected 3 numbers, but found 2"},
           {"mean: [0.485, 0.456, 0.406]", "multiply mean and std by 255"},
           {"mean: nan", ":1: mean: expected a number"},
           {"std: 0", ":1: std: expected a number"},
           {"scale: 0,5", ":1: scale: expected a number"},
           {"std: 2\nscale: 2", ":2: scale: give std or scale, not both"},
           {"size: [64, 64]", ":1: size: expected one number, or {width: W, height: H}"},
           {"size: {width: 64, height: 96}", ":1: size: the model fixes its input at 64x64"},
           {"variances: [1, 1]", ":1: variances: the head of yolox has no such setting"},
           {"strides: [8, 0]", ":1: strides: expected a whole number"},
           {"later: 1\nversion: 2", ":2: version: this release of Spotter reads only version 1"},
           {"fit: corner\nlabels: [a, b", "this is not YAML"},
           {",", "fake.yaml"},
           {"#\n---\nfit: corner\n---\nfit: centred", ":4: a second YAML document"},
           {"thresholds:\n\tmin_score: 1", "indent with spaces"},
           {"# nothing", ":1: expected one or more lines"},
           {"models:\n  - name: a", ":2: models: this model has no file"},
           {"fit: corner\nmodels:\n  - file: a", ":1: fit: unknown key beside models"}}) {
    EXPECT_TRUE(Refused(Tiny().Load(text), cause)) << text;
  }
}

TEST(Description, WinsOverTheOneInTheModelWhichWinsOverUltralyticsNames) {
  FakeModel model = Tiny();
  model.metadata["names"] = "['a', 'b']";
  EXPECT_THAT(Must(model.Load())->info().labels, ElementsAre("a", "b"));
  model.metadata["spotter"] = "version: 1\nlabels: [c, d]\nfit: stretched";
  EXPECT_THAT(Must(model.Load())->info().labels, ElementsAre("c", "d"));
  const ModelInfo info =
      Must(model.Load("\ufeff# parts\r\n---\r\nlabels: {1: é}\r\nname: parts\r\n"))->info();
  EXPECT_THAT(info.labels, ElementsAre("class_0", "é"));
  EXPECT_THAT(info.preprocessing, HasSubstr("stretched"));
  EXPECT_EQ(info.name, "parts");

  model.metadata["spotter"] = "labels: labels.txt";
  EXPECT_TRUE(
      Refused(model.Load(), "metadata \"spotter\":1: labels: a description inside a model"));
  model.metadata = {{"names", "['a', 'b\xe9']"}};
  EXPECT_TRUE(Refused(model.Load(), "give the labels with --labels"));
  Must(model.Load("labels: [a, b]"));
}

TEST(Description, ListsModelsByPathsFromItsOwnFolder) {
  const TemporaryFolder folder;
  const auto write = [&](const char* name, const std::string& text) {
    WriteBytes(folder.path() / name, text);
    return folder.path() / name;
  };
  write("a.onnx", Tiny().File());
  const auto second = write("b.onnx", Tiny().File());
  write("b.txt", "nut\nbolt\n");
  const auto config =
      write("all.yaml", "models:\n- file: a.onnx\n- {file: b.onnx, name: parts, labels: b.txt}");
  const auto served = [&](const std::filesystem::path& model) {
    std::vector<std::string> found;
    for (const auto& detector : Must(Detector::LoadAll({.model = model, .config = config})))
      found.push_back(detector->info().name + " " + detector->info().labels[0]);
    return found;
  };
  EXPECT_THAT(served(""), ElementsAre("a class_0", "parts nut"));
  EXPECT_THAT(served(second), ElementsAre("parts nut", "a class_0"));
  EXPECT_THAT(served(write("c.onnx", Tiny().File())),
              ElementsAre("c class_0", "a class_0", "parts nut"));
  EXPECT_TRUE(Refused(Detector::Load({.family = "yolox", .config = config}), "need a --model"));
  EXPECT_EQ(Must(Detector::Load({.config = write("one.yaml", "file: b.onnx")}))->info().name, "b");
}

TEST(ModelInput, MayBeNhwcBytesOrHalves) {
  const HostTensor bytes = InputsOf(Tiny({{.type = DataType::kU8, .shape = {-1, 64, 64, 3}}}),
                                    "family: yolov8\nhead: yolox")
                               .at(0);
  EXPECT_EQ(bytes.desc(), (TensorDesc{DataType::kU8, {1, 64, 64, 3}}));
  const auto* middle = bytes.data<uint8_t>() + bytes.size() / 2;
  EXPECT_THAT(std::vector(middle, middle + 4), ElementsAre(10, 20, 30, 10));
  EXPECT_EQ(bytes.data<uint8_t>()[0], 114);
  EXPECT_TRUE(
      Refused(Tiny({{.type = DataType::kU8}}).Load("std: 255"), "std: the model takes bytes"));
  for (const DataType type : {DataType::kF32, DataType::kF16, DataType::kU8}) {
    for (const Shape& shape : {Shape{1, 3, 64, 64}, Shape{1, 64, 64, 3}}) {
      FakeModel model = Tiny({{.type = type, .shape = shape}});
      model.outputs[0].Through("Mul");
      EXPECT_THAT(Found(*Must(model.Load("family: yolox"))), Are({48, 16, 80, 48, 0.4f, 1}));
    }
  }
}

TEST(ModelInput, OfOpenSizeTakesTheStatedOneAndIsNotTrimmedIfThatIsBakedIn) {
  FakeModel model = Tiny({{.shape = {-1, 3, -1, -1}}});
  EXPECT_TRUE(Refused(model.Load(), "fits no family"));
  EXPECT_EQ(Must(model.Load("size: 64"))->info().preprocessing,
            "BGR from 0 to 255, top left, padded with 114");
  model.metadata["imgsz"] = "[64, 64]";
  EXPECT_THAT(Found(*Must(model.Load()), 60), Are({48, 16, 80, 48, 0.4f, 1}));
}

TEST(ModelInput, HasAMaskAndASizeBesideItButNothingElse) {
  FakeModel model = Tiny({{"pixel_mask", DataType::kS64, {-1, -1, -1}},
                          {.shape = {1, 3, 32, 64}},
                          {"orig_target_sizes", DataType::kS64, {1, 2}}});
  model.outputs = {{"y", {1, 42, 6}, 0.5f}};
  const std::vector<HostTensor> inputs = InputsOf(model, "family: yolox");
  EXPECT_EQ(inputs.at(0).shape(), (Shape{1, 32, 64}));
  EXPECT_THAT(inputs.at(0).Integers(), testing::Each(1));
  EXPECT_THAT(inputs.at(2).Integers(), ElementsAre(64, 32));

  EXPECT_TRUE(
      Refused(Tiny({{}, {"scale_factor", DataType::kF32, {1, 2}}}).Load(), "\"scale_factor\""));
  EXPECT_TRUE(Refused(Tiny({{.shape = {1, 1, 64, 64}}}).Load(), "must be [1,3,H,W] or [1,H,W,3]"));
  EXPECT_TRUE(Refused(Tiny({{.shape = {8, 3, 64, 64}}}).Load(), "a batch of 1"));
}

absl::StatusOr<Labels> LabelsIn(const std::string& text, const char* name = "labels.txt") {
  const TemporaryFolder folder;
  WriteBytes(folder.path() / name, text);
  return ReadLabelFile(folder.path() / name);
}

TEST(LabelFile, IsReadAsPeopleSaveIt) {
  for (const char* text :
       {"person\ntraffic light\ncafé", "\ufeffperson\r\ntraffic light\r\ncafé\r\n\r\n",
        "person\rtraffic light\rcafé\r", "\n person \n\ntraffic light\t\ncafé\n \n",
        "0 person\n1  traffic light\n2\tcafé\n", "\ufeff0: person\r\n1: traffic light\r\n2: café",
        "2,café\n0,person\n1,traffic light"}) {
    EXPECT_THAT(Must(LabelsIn(text)), ElementsAre("person", "traffic light", "café")) << text;
  }
  EXPECT_THAT(Must(LabelsIn("0. a\n1 - b\n2) c\n3 -4")), ElementsAre("a", "b", "c", "-4"));
  EXPECT_THAT(Must(LabelsIn("0 a\n2 c")), ElementsAre("a", "class_1", "c"));
  EXPECT_THAT(Must(LabelsIn("0\n1\n2")), ElementsAre("0", "1", "2"));
  EXPECT_THAT(Must(LabelsIn("30 km/h\n50 km/h")), ElementsAre("30 km/h", "50 km/h"));
  EXPECT_THAT(Must(LabelsIn("nc: 2\nnames: [no, 007]", "data.yaml")), ElementsAre("no", "007"));
  EXPECT_THAT(Must(LabelsIn(R"({"id2label": {"1": "b", "0": "a"}})", "config.json")),
              ElementsAre("a", "b"));
}

TEST(LabelFile, NamesTheLineThatItCannotRead) {
  EXPECT_TRUE(Refused(LabelsIn("a\ncaf\xe9"), "labels.txt:2: \"caf\\xe9\" is not UTF-8"));
  EXPECT_TRUE(Refused(LabelsIn("a\n\n\x1b[2Jb"), "labels.txt:3: "));
  EXPECT_TRUE(Refused(LabelsIn("1 star\n2 stars"), "labels.txt:1: ids count from 0"));
  EXPECT_TRUE(Refused(LabelsIn("0 a\n1 b\nc"), "labels.txt:3: \"c\" has no id"));
  EXPECT_TRUE(Refused(LabelsIn("0 a\n1 b\n1 c"), "labels.txt:3: id 1 is given twice"));
  EXPECT_TRUE(Refused(LabelsIn("O a\n1 b\n2 c"), "labels.txt:1: \"O a\" has no id"));
  EXPECT_TRUE(Refused(LabelsIn("0,a\n1,\"b, c\""), "write labels bare"));
  EXPECT_TRUE(Refused(LabelsIn("a\n\u009b2J"), "labels.txt:2: "));
  EXPECT_TRUE(Refused(LabelsIn("\n\n"), "has no labels"));
  EXPECT_TRUE(Refused(LabelsIn(std::string(2 << 20, 'a')), "over the limit"));
}

}  // namespace
}  // namespace spotter::test
