#include "engine/quantize/quantize.h"

#include <cmath>

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>
#include <onnx/checker.h>

#include "engine/onnx/tensor_proto.h"
#include "engine/quantize/coding.h"
#include "engine/quantize/histogram.h"
#include "engine/quantize/qdq.h"
#include "engine/quantize/search.h"
#include "tests/engine/models.h"
#include "tests/support/status.h"
#include "tests/support/test_data.h"

namespace spotter::quantize {
namespace {

using test::Must;
using test::Refused;
using testing::ElementsAre;

// A graph with one F32 input, taken through the steps of Quantize without being a detector.
class Subject {
 public:
  Subject(const std::string& file, const Shape& shape) : file_(file) {
    test::Random random(7);
    for (int i = 0; i < 8; ++i) samples_.push_back(test::RandomTensor(shape, random));
    test::WriteBytes(folder_.path() / "net.onnx", file);
    model_ = ReadFloatModel(folder_.path() / "net.onnx", {samples_.data(), 1}, cpu::BestIsa());
  }

  const absl::StatusOr<FloatModel>& model() const { return model_; }

  Layers AllLayers() const {
    Layers layers;
    for (const Layer& layer : model_.value().layers) layers.push_back(&layer);
    return layers;
  }

  std::string Quantized(int64_t most_bytes = 1 << 30) const {
    const auto inputs = [&](size_t i) { return std::vector{samples_[i]}; };
    cpu::Context context;
    const Calibration calibration =
        Must(Calibrate(model_.value(), {samples_.size(), {samples_.data(), 1}, inputs},
                       cpu::BestIsa(), context, most_bytes));
    return WriteQdq(model_->proto, AllLayers(), calibration);
  }

  // ONNX's checker accepts `file`, and its outputs are the original's, within `tolerance` of the
  // largest.
  void ExpectSameResults(const std::string& file, double tolerance) const {
    onnx::ModelProto proto;
    ASSERT_TRUE(proto.ParseFromString(file));
    EXPECT_NO_THROW(onnx::checker::check_model(proto));
    const auto run = [&](const std::string& bytes) {
      return test::RunOn(*Must(Network::FromOnnx(bytes, cpu::BestIsa())), {samples_[0]});
    };
    const std::vector<HostTensor> before = run(file_);
    const std::vector<HostTensor> after = run(file);
    ASSERT_EQ(after.size(), before.size());
    for (size_t i = 0; i < before.size(); ++i) {
      const std::vector<float> expected = before[i].Floats();
      const float largest = std::abs(std::ranges::max(expected, {}, fabsf));
      EXPECT_EQ(after[i].desc(), before[i].desc());
      EXPECT_THAT(after[i].Floats(),
                  testing::Pointwise(testing::FloatNear(tolerance * largest), expected));
    }
  }

 private:
  std::string file_;
  test::TemporaryFolder folder_;
  std::vector<HostTensor> samples_;
  absl::StatusOr<FloatModel> model_;
};

std::vector<std::string> Operators(const std::string& file) {
  onnx::ModelProto proto;
  proto.ParseFromString(file);
  std::vector<std::string> operators;
  for (const onnx::NodeProto& node : proto.graph().node()) operators.push_back(node.op_type());
  return operators;
}

void ExpectRaised(const std::string& graph, int opset) {
  const Subject subject(test::OnnxFile(graph, opset), {1, 4, 6, 6});
  const onnx::ModelProto raised = Must(subject.model()).proto;
  EXPECT_EQ(raised.opset_import(0).version(), 13);
  subject.ExpectSameResults(raised.SerializeAsString(), 1e-6);
}

TEST(RaiseOpset, MovesAttributesToInputs) {
  ExpectRaised(R"((float[1,4,6,6] x) => (float[1,1,4,1] y, float[1,1,8,6] z) {
    clipped = Clip<max = 0.5>(x)
    padded = Pad<pads = [0,0,1,0,0,0,1,0], value = 2.0>(clipped)
    z, rest = Split<axis = 1, split = [1,3]>(padded)
    part = Slice<starts = [1], ends = [5], axes = [2]>(rest)
    sums = ReduceSum<axes = [1,3]>(part)
    flat = Squeeze<axes = [1]>(sums)
    y = Unsqueeze<axes = [0]>(flat)
  })",
               9);
}

TEST(RaiseOpset, KeepsTheOldResizeRule) {
  for (const auto& [op, opset] : {std::pair("Upsample", 9), {"Resize", 10}}) {
    for (const char* mode : {"nearest", "linear"}) {
      ExpectRaised(absl::StrReplaceAll(R"((float[1,4,6,6] x) => (float[1,4,18,12] y) {
        scales = Constant<value = float[4] {1.0, 1.0, 3.0, 2.0}>()
        y = OP<mode = "MODE">(x, scales)
      })",
                                       {{"OP", op}, {"MODE", mode}}),
                   opset);
    }
  }
}

TEST(RaiseOpset, KeepsSoftmaxOverAllLaterAxes) {
  ExpectRaised(R"((float[1,4,6,6] x) => (float[1,4,6,6] a, float[1,4,6,6] b, float[1,4,6,6] c) {
    a = Softmax(x)  b = Softmax<axis = 2>(x)  c = Softmax<axis = 3>(x)
  })",
               11);
}

// YOLOv8's block: a split, a residual and a concatenation. Then a layer of each kind left in float.
constexpr char kBlock[] = R"((float[1,8,12,12] x, float[16,8,3,3] w1, float[16] wb,
    float[8,8,3,3] w2, float[8,24,1,1] w3, float[8,1,3,3] w4, float[4,8,1,1] w5)
    => (float[1,4,10,10] y) {
  c1 = Conv<pads = [1,1,1,1]>(x, w1, wb)  gate = Sigmoid(c1)  silu = Mul(c1, gate)
  left, right = Split<axis = 1>(silu)
  c2 = Conv<pads = [1,1,1,1]>(right, w2)  relu = Relu(c2)  sum = Add(right, relu)
  all = Concat<axis = 1>(left, right, sum)
  c3 = Conv(all, w3)
  depthwise = Conv<group = 8>(c3, w4)
  y = Conv(depthwise, w5)
})";

TEST(PlanCoding, SharesOneScaleThroughNodesThatOnlyMoveValues) {
  const Subject subject(test::OnnxFile(kBlock), {1, 8, 12, 12});
  const Layers layers = subject.AllLayers();
  ASSERT_EQ(layers.size(), 3);
  const auto groups = PlanCoding(subject.model()->proto.graph(), layers).groups;
  const int shared = groups.at("all");
  using testing::Pair;
  EXPECT_THAT(groups, ElementsAre(Pair("all", shared), Pair("left", shared), Pair("right", shared),
                                  Pair("silu", shared), Pair("sum", shared),
                                  Pair("x", testing::Ne(shared))));
}

TEST(PlanCoding, SparesTheInputOfALayerLeftInFloat) {
  const Subject subject(test::OnnxFile(kBlock), {1, 8, 12, 12});
  const Layers layers = subject.AllLayers();
  const Coding coding = PlanCoding(subject.model()->proto.graph(), Layers{layers[2]});
  EXPECT_FALSE(coding.groups.contains("silu"));
  EXPECT_FALSE(coding.readers.contains({layers[1]->node, 0}));
}

TEST(WriteQdq, KeepsTheResults) {
  for (const int opset : {11, 17}) {
    const Subject subject(test::OnnxFile(kBlock, opset), {1, 8, 12, 12});
    const std::string file = subject.Quantized();
    subject.ExpectSameResults(file, 0.03);
    EXPECT_THAT(Operators(file), testing::Contains("QuantizeLinear").Times(6));
    EXPECT_TRUE(Refused(Subject(file, {1, 8, 12, 12}).model(), "quantized already"));
  }
}

TEST(WriteQdq, FoldsBatchNormalization) {
  const Subject subject(test::OnnxFile(R"((float[1,8,6,6] x, float[8,8,1,1] w, float[8] wb,
      float[8] wgain, float[8] woffset, float[8] wmean, float[8] wspread) => (float[1,8,6,6] y) {
    variance = Sigmoid(wspread)
    c = Conv(x, w, wb)
    y = BatchNormalization<epsilon = 0.3>(c, wgain, woffset, wmean, variance)
  })"),
                        {1, 8, 6, 6});
  const std::string file = subject.Quantized();
  subject.ExpectSameResults(file, 0.01);
  EXPECT_EQ(Operators(file).back(), "Conv");
}

TEST(WriteQdq, KeepsTheBiasOfAFilterWithTinyWeights) {
  const Subject subject(test::OnnxFile(R"((float[1,8,6,6] x, float[8,8,1,1] w, float[8] wb)
      => (float[1,8,6,6] y) {
    factor = Constant<value = float {0.00000001}>()
    tiny = Mul(w, factor)
    y = Conv(x, tiny, wb)
  })"),
                        {1, 8, 6, 6});
  subject.ExpectSameResults(subject.Quantized(), 1e-5);
}

TEST(WriteQdq, WidensHalvesButKeepsTheOutputType) {
  const Subject subject(test::OnnxFile(R"((float[1,8,6,6] x, float[8,8,1,1] w)
      => (float16[1,8,6,6] y) {
    half_x = Cast<to = 10>(x)  half_w = Cast<to = 10>(w)  y = Conv(half_x, half_w)
  })"),
                        {1, 8, 6, 6});
  const std::string file = subject.Quantized();
  subject.ExpectSameResults(file, 0.01);
  EXPECT_EQ(Operators(file).back(), "Cast");
}

TEST(Calibrate, GivesTheSameInLittleMemory) {
  const Subject subject(test::OnnxFile(kBlock), {1, 8, 12, 12});
  subject.ExpectSameResults(subject.Quantized(/*most_bytes=*/1), 0.03);
}

Quantization CodesOf(const std::vector<float>& values) {
  Histogram histogram;
  histogram.Add(values);
  return ChooseCodes(std::array<const Histogram*, 1>{&histogram});
}

TEST(ChooseCodes, CoversEvenValuesAndClipsARareOne) {
  std::vector<float> values(1'000'000);
  for (int i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(i % 256 - 55);
  EXPECT_EQ(CodesOf(values), (Quantization{1, 55}));
  values.push_back(600);
  EXPECT_THAT(CodesOf(values).scale, testing::AllOf(testing::Gt(1), testing::Lt(2.4)));
  EXPECT_GT(CodesOf({0, 0}).scale, 0);

  Histogram broken;
  broken.Add(std::array{1.0f, NAN});
  EXPECT_FALSE(broken.finite());
}

Agreement AgreementOf(std::vector<Detection> before, std::vector<Detection> after) {
  Agreement agreement;
  agreement.Add(Sighting(std::move(before)), Sighting(std::move(after)));
  return agreement;
}

TEST(Agreement, FallsForLostMovedAndInventedObjects) {
  const Detection cat = {{0, 0, 10, 10}, 0.8f, 0};
  const Detection dog = {{0, 0, 10, 10}, 0.8f, 1};
  EXPECT_FLOAT_EQ(AgreementOf({cat, dog}, {dog, cat}).value(), 1);
  EXPECT_FLOAT_EQ(AgreementOf({cat, dog}, {cat}).value(), 2.0f / 3);
  EXPECT_FLOAT_EQ(AgreementOf({cat}, {cat, dog}).value(), 2.0f / 3);
  EXPECT_FLOAT_EQ(AgreementOf({cat}, {{{0, 0, 10, 9}, 0.8f, 0}}).value(), 0.9f);
  EXPECT_FLOAT_EQ(AgreementOf({cat}, {{cat.box, 0.2f, 0}}).value(), 0.25f);
  EXPECT_FLOAT_EQ(AgreementOf({cat}, {}).value(), 0);
  const Detection face = {cat.box, 0.8f, 0, {{2, 2}, {8, 2}}};
  EXPECT_FLOAT_EQ(AgreementOf({face}, {{cat.box, 0.8f, 0, {{2, 2}, {5, 6}}}}).value(), 0.75f);
}

// Each layer takes its own share off the agreement.
absl::StatusOr<std::vector<std::string>> SensitiveAmong(const std::map<std::string, float>& harm) {
  std::vector<Layer> layers;
  layers.reserve(harm.size());
  for (const auto& [name, share] : harm) layers.push_back({.name = name, .macs = 100});
  const auto trial = [&](const Layers& int8) {
    float left = 1;
    for (const Layer* layer : int8) left -= harm.at(layer->name);
    return AgreementOf({{{0, 0, 1, 1}, 1, 0}}, {{{0, 0, 1, left}, 1, 0}});
  };
  const Search search = {0.95, /*least_macs=*/200, trial, trial, [](const std::string&) {}};
  SPOTTER_ASSIGN_OR_RETURN(const Search::Choice choice, search.Choose(layers));
  EXPECT_EQ(choice.int8.size() + choice.sensitive.size(), layers.size());
  std::vector<std::string> names;
  for (const Layer* layer : choice.sensitive) names.push_back(layer->name);
  return names;
}

TEST(Search, LeavesInFloatOnlyWhatItMust) {
  EXPECT_THAT(Must(SensitiveAmong({{"a", 0.01}, {"b", 0.02}, {"c", 0.01}})), ElementsAre());
  EXPECT_THAT(Must(SensitiveAmong({{"a", 0.01}, {"b", 0.3}, {"c", 0.02}, {"d", 0}})),
              ElementsAre("b"));
  EXPECT_THAT(
      Must(SensitiveAmong(
          {{"a", 0.1}, {"b", 0.01}, {"c", 0.3}, {"d", 0.01}, {"e", 0.2}, {"f", 0.02}, {"g", 0}})),
      ElementsAre("c", "e", "a"));
  EXPECT_TRUE(
      Refused(SensitiveAmong({{"a", 0.1}, {"b", 0.1}, {"c", 0.1}}),
              "with 1 of its 3 layers left in float, its detections still agree by only 80.0%"));
}

}  // namespace
}  // namespace spotter::quantize
