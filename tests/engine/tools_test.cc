#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>
#include <nlohmann/json.hpp>

#include "engine/onnx/tensor_proto.h"
#include "tests/engine/models.h"
#include "tests/support/process.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

constexpr char kBuiltin[] = SPOTTER_SOURCE "/models/builtin.onnx";

json Report(Strings arguments, int exit_code = 0) {
  arguments.emplace_back("--json");
  Process tool(SPOTTER_MODEL_TOOL, arguments);
  EXPECT_EQ(tool.Wait(), exit_code) << tool.err();
  return json::parse(tool.out());
}

class ModelTool : public testing::Test {
 protected:
  ModelTool() {
    WriteBytes(Path("net.onnx"), OnnxFile(R"((float[N] a, float[N] b) => (float sum, float gap) {
      sum = Add(a, b)  gap = Sub(a, b)
    })"));
    WriteBytes(Path("a.pb"), SerializeTensor(HostTensor::Of(std::vector{5.0f, 7.0f}), "a"));
    WriteBytes(Path("b.pb"), SerializeTensor(HostTensor::Of(std::vector{1.0f, 2.0f}), "b"));
  }

  std::string Path(const char* name) const { return folder_.path() / name; }

 private:
  TemporaryFolder folder_;
};

TEST_F(ModelTool, RunsANetworkFromFilesToFiles) {
  Process run(SPOTTER_MODEL_TOOL, {"run", Path("net.onnx"), "--input", Path("a.pb"), Path("b.pb"),
                                   "--output-dir", Path("out")});
  ASSERT_EQ(run.Wait(), 0) << run.err();
  const auto read = [&](const char* name) {
    return Must(ParseTensor(ReadBytes(Path(name)))).Floats();
  };
  EXPECT_EQ(read("out/output_0.pb"), (std::vector{6.0f, 9.0f}));
  EXPECT_EQ(read("out/output_1.pb"), (std::vector{4.0f, 5.0f}));
}

TEST_F(ModelTool, SaysWhatIsWrongAndWritesNothing) {
  const auto error = [&](const char* model, const char* input) {
    Process run(SPOTTER_MODEL_TOOL,
                {"run", Path(model), "--input", Path(input), "--output-dir", Path("out")});
    EXPECT_EQ(run.Wait(), 1);
    EXPECT_FALSE(std::filesystem::exists(Path("out")));
    return run.err();
  };
  EXPECT_THAT(error("net.onnx", "a.pb"), HasSubstr("takes 2 inputs, but got 1"));
  EXPECT_THAT(error("net.onnx", "gone.pb"), HasSubstr("gone.pb: cannot read"));
  EXPECT_THAT(error("a.pb", "a.pb"), HasSubstr("a.pb: not an ONNX model"));
  EXPECT_EQ(Process(SPOTTER_MODEL_TOOL, {"run"}).Wait(), 2);
}

TEST_F(ModelTool, TimesADetectorAtItsFullSize) {
  const json report = Report({"bench", kBuiltin, "--threads", "2", "--seconds", "0"});
  EXPECT_GE(report.at("median_ms"), report.at("min_ms"));
  EXPECT_EQ(report.at("input_shape"), (Shape{1, 3, 352, 352}));
  EXPECT_EQ(report.at("threads"), 2);
  EXPECT_EQ(report.at("precision"), "int8");
}

TEST_F(ModelTool, ProfilesEachLayer) {
  WriteBytes(Path("conv.onnx"), OnnxFile(R"((float[N,3,H,W] x, float[8,3,1,1] w) => (float y) {
    wide = Conv(x, w)  y = MaxPool<kernel_shape = [2,2], strides = [2,2]>(wide)
  })"));
  const json report = Report({"bench", Path("conv.onnx"), "--seconds", "0", "--profile"});
  const json& layers = report.at("layers");
  const auto conv =
      std::ranges::find_if(layers, [](const json& layer) { return layer.at("macs") > 0; });
  ASSERT_NE(conv, layers.end());
  EXPECT_EQ(conv->at("name"), "wide");
  EXPECT_EQ(conv->at("macs"), 640 * 640 * 3 * 8);
  EXPECT_EQ(layers.back().at("share_of_ceiling"), nullptr);
  const json& ceiling = report.at("ceiling_gmacs").at(conv->at("precision").get<std::string>());
  if (ceiling.is_null()) return;
  const double rate = conv->at("macs").get<double>() / conv->at("median_ms").get<double>() / 1e6;
  EXPECT_NEAR(conv->at("share_of_ceiling"), rate / ceiling.get<double>(), 1e-9);
}

TEST_F(ModelTool, InspectsADetector) {
  const json report = Report({"inspect", kBuiltin});
  EXPECT_EQ(report.at("family"), "spotter");
  EXPECT_EQ(report.at("labels").size(), 80);
  EXPECT_NEAR(report.at("macs"), 1.10e9, 0.01e9);
  EXPECT_LE(fs::file_size(kBuiltin), 5'000'000);
  EXPECT_EQ(report.at("unsupported_operators"), json::object());
}

TEST_F(ModelTool, InspectsWhatItCanOfARefusedModel) {
  const json plain = Report({"inspect", Path("net.onnx")}, 1);
  EXPECT_EQ(plain.at("inputs").at(1).at("shape"), "[N]");
  EXPECT_EQ(plain.at("macs"), 0);
  EXPECT_FALSE(plain.contains("family"));

  const std::string file = OnnxFile(R"((float[2,2] xxxxx) => (float y) {
    a = Det(xxxxx)  b = DFT(a)  c = Relu(b)  y = Det(c)
  })");
  WriteBytes(Path("odd.onnx"), absl::StrReplaceAll(file, {{"xxxxx", "x\x1b[2J"}}));
  Process odd(SPOTTER_MODEL_TOOL, {"inspect", Path("odd.onnx")});
  EXPECT_EQ(odd.Wait(), 1);
  EXPECT_THAT(odd.out(), AllOf(testing::ContainsRegex("unsupported +1 DFT, 2 Det\n"),
                               HasSubstr("[2J: float [2,2]"), testing::Not(HasSubstr("\x1b"))));
}

// A YOLOX with random weights. The layer "fragile" gets one channel at 1000 times its size, and
// weights that undo that: the same in float, but in int8 its other channels round to nothing.
constexpr char kToolDetector[] = R"((float[1,3,64,64] x, float[8,3,8,8] w1, float[8,8,1,1] w2,
    float[8,8,2,2] w3, float[8,8,2,2] w4, float[8,8,1,1] w5) => (float[1,84,8] y) {
  dim = Constant<value = float {0.002}>()
  gains = Constant<value = float[1,8,1,1] {1000.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0}>()
  bias = Constant<value = float[8] {0.0, 0.0, 0.0, 0.0, 2.0, -3.0, 2.0, -3.0}>()
  rows = Constant<value = int64[3] {1, 8, -1}>()
  dimmed = Mul(w1, dim)
  stem = Conv<strides = [8,8]>(x, dimmed)
  loud = Mul(stem, gains)
  soft = Div(w2, gains)
  fragile = Conv(loud, soft)
  p4 = Conv<strides = [2,2]>(fragile, w3)
  p5 = Conv<strides = [2,2]>(p4, w4)
  h3 = Conv(fragile, w5, bias)  h4 = Conv(p4, w5, bias)  h5 = Conv(p5, w5, bias)
  r3 = Reshape(h3, rows)  r4 = Reshape(h4, rows)  r5 = Reshape(h5, rows)
  cells = Concat<axis = 2>(r3, r4, r5)
  boxes, logits = Split<axis = 1, split = [4,4]>(cells)
  scores = Sigmoid(logits)
  both = Concat<axis = 1>(boxes, scores)
  y = Transpose<perm = [0,2,1]>(both)
})";

class QuantizeTool : public ModelTool {
 protected:
  QuantizeTool() {
    onnx::ModelProto model;
    model.ParseFromString(OnnxFile(kToolDetector, 11));
    for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
      node.set_name(node.output(0));
    }
    onnx::StringStringEntryProto& names = *model.add_metadata_props();
    names.set_key("names");
    names.set_value("{0: 'nut', 1: 'bolt', 2: 'washer'}");
    // The first weights go to a file of their own.
    onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
    const HostTensor values = Must(ImportTensor(weights));
    WriteBytes(Path("parts.data"), std::string(values.data<char>(), values.byte_size()));
    weights.clear_float_data();
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    onnx::StringStringEntryProto& location = *weights.add_external_data();
    location.set_key("location");
    location.set_value("parts.data");
    WriteBytes(Path("parts.onnx"), model.SerializeAsString());

    fs::create_directories(Path("photos/monday"));
    fs::create_directories(Path("out"));
    const std::string photo = ReadBytes(SPOTTER_SOURCE "/docs/images/astronaut.jpg");
    WriteBytes(Path("photos/monday/A.JPG"), photo);
    WriteBytes(Path("photos/cut.jpg"), photo.substr(0, 2000));
    WriteBytes(Path("photos/notes.txt"), "no picture");
  }

  Strings Command(const char* images, const char* output) const {
    return {"quantize", Path("parts.onnx"), "--images", Path(images), "--output", Path(output)};
  }
};

TEST_F(QuantizeTool, LeavesTheSensitiveLayerInFloat) {
  const json report = Report(Command("photos", "out/int8.onnx"));
  EXPECT_THAT(report.at("sensitive_layers").get<Strings>(), testing::ElementsAre("fragile"));
  EXPECT_EQ(report.at("images"), 1);
  EXPECT_GE(report.at("agreement"), 0.95);

  const json written = Report({"inspect", Path("out/int8.onnx")});
  EXPECT_EQ(written.at("labels").at(1), "bolt");
  EXPECT_EQ(written.at("opset"), 13);
  EXPECT_EQ(written.at("precision"), "int8");
  EXPECT_DOUBLE_EQ(written.at("int8_macs").get<double>() / written.at("macs").get<double>(),
                   report.at("int8_share"));
}

TEST_F(QuantizeTool, SpendsNoCodesOnPaddingThatTheServerTrims) {
  // 64x32, all at level 20. The rest of the square canvas would be padded with 114.
  std::string png;
  ASSERT_TRUE(
      absl::Base64Unescape("iVBORw0KGgoAAAANSUhEUgAAAEAAAAAgCAAAAACH9iFYAAAAH0lEQVR42mMQoRAwjBowas"
                           "CoAaMGjBowasCoAcPNAAAuNqABFZ8vcwAAAABJRU5ErkJggg==",
                           &png));
  WriteBytes(Path("out/wide.png"), png);
  Report(Command("out", "int8.onnx"));

  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(ReadBytes(Path("int8.onnx"))));
  const auto& constants = model.graph().initializer();
  const auto scale = std::ranges::find(constants, "x_scale", &onnx::TensorProto::name);
  ASSERT_NE(scale, constants.end());
  EXPECT_NEAR(255 * Must(ImportTensor(*scale)).Floats()[0], 20, 1);
}

TEST_F(QuantizeTool, StartsFromAModelThatIsTimedInFloat) {
  Strings bench = {"bench", Path("parts.onnx"), "--seconds", "0"};
  EXPECT_EQ(Report(bench).at("precision"), cpu::HasBfloatDot(cpu::BestIsa()) ? "bf16" : "f32");
  bench.emplace_back("--exact");
  EXPECT_EQ(Report(bench).at("precision"), "f32");
}

TEST_F(QuantizeTool, SaysWhyItWritesNothing) {
  const std::string original = ReadBytes(Path("parts.onnx"));
  const auto error = [&](const Strings& arguments) {
    Process tool(SPOTTER_MODEL_TOOL, arguments);
    EXPECT_EQ(tool.Wait(), 1);
    EXPECT_TRUE(fs::is_empty(Path("out")));
    EXPECT_EQ(ReadBytes(Path("parts.onnx")), original);
    return tool.err();
  };
  Strings strict = Command("photos", "out/int8.onnx");
  strict.insert(strict.end(), {"--min-agreement", "1"});
  EXPECT_THAT(error(strict), AllOf(HasSubstr("files skipped: 2"), HasSubstr("int8 would harm")));
  EXPECT_THAT(error(Command("out", "out/int8.onnx")), HasSubstr("holds no picture"));
  EXPECT_THAT(error(Command("gone", "out/int8.onnx")), HasSubstr("cannot list"));
  EXPECT_THAT(error(Command("photos", "out/../parts.onnx")), HasSubstr("would overwrite"));
  EXPECT_THAT(error(Command("photos", "parts.data")), HasSubstr("ending in .onnx"));
  EXPECT_THAT(error(Command("photos", "gone/int8.onnx")), HasSubstr("cannot write"));
  EXPECT_THAT(error({"quantize", kBuiltin, "--images", Path("photos"), "-o", Path("out/a.onnx")}),
              HasSubstr("quantized already"));
}

class ModelToolWithData : public WithTestData {};

TEST_F(ModelToolWithData, RefusesToQuantizeByTooFewObjects) {
  const TemporaryFolder folder;
  fs::copy(SPOTTER_SOURCE "/docs/images/astronaut.jpg", folder.path());
  Process tool(SPOTTER_MODEL_TOOL, {"quantize", DataPath("models/dilated_in.onnx"), "--images",
                                    folder.path(), "-o", folder.path() / "a.onnx"});
  EXPECT_EQ(tool.Wait(), 1);
  EXPECT_THAT(tool.err(), HasSubstr("it takes 10 to judge"));
  EXPECT_FALSE(fs::exists(folder.path() / "a.onnx"));
}

TEST_F(ModelToolWithData, QuantizesAStemThatSlicesItsTrimmedPicture) {
  const TemporaryFolder folder;
  const json report =
      Report({"quantize", DataPath("models/yolox_nano.onnx"), "--images", DataPath("coco/images"),
              "--max-images", "8", "--min-agreement", "0.85", "-o", folder.path() / "a.onnx"});
  EXPECT_THAT(report.at("sensitive_layers"), testing::IsEmpty());
}

TEST_F(ModelToolWithData, TimesEveryModelWithNoFlag) {
  for (const fs::directory_entry& model : fs::directory_iterator(DataPath("models"))) {
    const json report = Report({"bench", model.path(), "--seconds", "0"});
    EXPECT_GT(report.at("macs"), 0) << model;
  }
}

}  // namespace
}  // namespace spotter::test
