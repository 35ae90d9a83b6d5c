#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "engine/onnx/tensor_proto.h"
#include "tests/engine/models.h"
#include "tests/support/process.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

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
  EXPECT_THAT(error("net.onnx", "a.pb"), testing::HasSubstr("takes 2 inputs, but got 1"));
  EXPECT_THAT(error("net.onnx", "gone.pb"), testing::HasSubstr("gone.pb: cannot read"));
  EXPECT_THAT(error("a.pb", "a.pb"), testing::HasSubstr("a.pb: not an ONNX model"));
  EXPECT_EQ(Process(SPOTTER_MODEL_TOOL, {"run"}).Wait(), 2);
}

TEST_F(ModelTool, TimesADetectorAtItsFullSize) {
  const std::string model = SPOTTER_SOURCE "/models/builtin.onnx";
  Process bench(SPOTTER_MODEL_TOOL, {"bench", model, "--threads", "2", "--seconds", "0", "--json"});
  ASSERT_EQ(bench.Wait(), 0) << bench.err();
  const auto report = nlohmann::json::parse(bench.out());
  EXPECT_GE(report.at("median_ms"), report.at("min_ms"));
  EXPECT_EQ(report.at("input_shape"), (Shape{1, 3, 416, 416}));
  EXPECT_EQ(report.at("threads"), 2);
}

}  // namespace
}  // namespace spotter::test
