#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "engine/graph/passes.h"
#include "engine/onnx/import.h"
#include "engine/runtime/operators.h"
#include "tests/engine/models.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

std::string Body(const std::string& nodes, const std::string& outputs = "float y") {
  return "(float[1,4,5,6] x, float[4,4,1,1] w, float[4] wb, float[1,4,1,1] wc) => (" + outputs +
         ") {" + nodes + "}";
}

TEST(RemoveDeadNodes, DropsWhatNoOutputNeeds) {
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Sigmoid(a) y = Relu(x)")), "Relu");
}

TEST(FoldConstants, ComputesWeightsOnce) {
  EXPECT_EQ(Optimized(Body("a = Mul(w, wc) b = Relu(a) y = Conv(x, b)")), "Conv");
}

TEST(RecognizeActivations, TakesEitherOrderButOnlyOfOneValue) {
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(x, s)")), "Swish");
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(s, x)")), "Swish");
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(wc, s)")), "Sigmoid Mul");
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(x, s)", "float y, float s")), "Sigmoid Swish");
}

TEST(RecognizeActivations, KnowsTheSpelledOutForms) {
  const auto left = [](const std::string& nodes) {
    return Optimized(Body(R"(
      half = Constant<value_float = 0.5>()  one = Constant<value_float = 1.0>()
      root = Constant<value_float = 1.4142135>()  three = Constant<value_float = 3.0>()
      zero = Constant<value_float = 0.0>()  six = Constant<value_float = 6.0>())" +
                          nodes));
  };
  const std::string gate = "a = Add(x, three) g = Clip(a, zero, six) ";
  EXPECT_EQ(left(gate + "m = Mul(x, g) y = Div(m, six)"), "HardSwish");
  EXPECT_EQ(left(gate + "m = Div(g, six) y = Mul(x, m)"), "HardSwish");
  EXPECT_EQ(left(gate + "m = Mul(x, g) y = Div(m, three)"), "Add Mul Div");
  EXPECT_EQ(left("g = HardSigmoid<alpha = 0.16666667>(x) y = Mul(x, g)"), "HardSwish");
  EXPECT_EQ(left("g = HardSigmoid(x) y = Mul(x, g)"), "HardSigmoid Mul");
  EXPECT_EQ(left("s = Softplus(x) g = Tanh(s) y = Mul(g, x)"), "Mish");
  const std::string erf = "d = Div(x, root) e = Erf(d) g = Add(e, one) ";
  EXPECT_EQ(left(erf + "m = Mul(x, g) y = Mul(m, half)"), "Gelu");
  EXPECT_EQ(left(erf + "m = Mul(x, half) y = Mul(m, g)"), "Gelu");
  EXPECT_EQ(left(erf + "y = Mul(x, g)"), "Div Erf Add Mul");
}

TEST(RecognizeGroupNorm, TakesAnyGroupingThatKeepsTheBatch) {
  const auto left = [](const char* grouped, const char* scale) {
    return Optimized(Body(absl::Substitute(R"(
      grouped = Constant<value_ints = [$0]>()  scale = Constant<value_floats = [$1]>()
      zeros = Sub(scale, scale)  a = Reshape(x, grouped)  b = InstanceNormalization(a, scale, zeros)
      shape = Shape(x)  y = Reshape(b, shape))",
                                           grouped, scale)));
  };
  EXPECT_EQ(left("0, 2, -1", "1.0, 1.0"), "StandardizeGroups Shape Reshape");
  EXPECT_EQ(left("1, 3, 40", "1.0, 1.0, 1.0"), "StandardizeGroups Shape Reshape");
  EXPECT_EQ(left("2, 2, -1", "1.0, 1.0"), "StandardizeGroups Shape Reshape");
  EXPECT_EQ(left("0, 2, -1", "1.0, 2.0"), "Reshape InstanceNormalization Shape Reshape");
}

TEST(FoldAffine, PutsWhatIsPerChannelIntoTheWeights) {
  EXPECT_EQ(
      Optimized(Body("v = Abs(wb) a = Conv(x, w, wb) y = BatchNormalization(a, wb, wb, wb, v)")),
      "Conv");
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Mul(wc, a) c = Add(b, wc) y = Relu(c)")), "Conv");
  const std::string dense =
      "(float[3,4] x, float[4,4] w, float[4] wb, float[3,1] wr) => (float y) {";
  EXPECT_EQ(Optimized(dense + "a = Gemm<alpha = 2.0, transB = 1>(x, w, wb) y = Relu(a) }"),
            "MatMul");
  EXPECT_EQ(Optimized(dense + "y = Gemm(x, w, wr) }"), "MatMul Add");
  EXPECT_EQ(Optimized("(float[1,4,4,4] x, float[4,4,1,1] w, float[4] wb) => (float y) {"
                      "a = Conv(x, w) y = Mul(a, wb) }"),
            "Conv Mul")
      << "that is per column";
}

TEST(FoldPads, TakesOnlyZerosAroundThePicture) {
  const auto left = [](const char* pads, const char* pad) {
    return Optimized(Body(absl::Substitute(R"(
      pads = Constant<value_ints = [$0]>()  one = Constant<value_float = 1.0>()
      a = $1  y = Conv<pads = [1, 0, 0, 1], strides = [2, 2]>(a, w))",
                                           pads, pad)));
  };
  EXPECT_EQ(left("0, 0, 0, 2, 0, 0, 1, 1", "Pad(x, pads)"), "Conv");
  EXPECT_EQ(left("0, 0, 0, 2, 0, 0, 1, 1", "Pad(x, pads, one)"), "Pad Conv");
  EXPECT_EQ(left("0, 0, 0, 2, 0, 0, 1, 1", "Pad<mode = \"edge\">(x, pads)"), "Pad Conv");
  EXPECT_EQ(left("0, 0, 0, -1, 0, 0, 1, 1", "Pad(x, pads)"), "Pad Conv");
}

TEST(RejoinSplits, TakesAllThePartsInTheirOrder) {
  const std::string split = "a, b = Split<axis = 1>(x) ";
  EXPECT_EQ(Optimized(Body(split + "y = Concat<axis = 1>(x, a, b)")), "Concat");
  EXPECT_EQ(Optimized(Body(split + "y = Concat<axis = 1>(b, a)")), "Split Concat");
  EXPECT_EQ(Optimized(Body(split + "y = Concat<axis = 2>(a, b)")), "Split Concat");
}

TEST(NarrowPictures, LeavesInFloatWhatTheLastConvolutionsGive) {
  Graph graph = Must(ImportOnnx(OnnxFile(Body(R"(
    a = Conv(x, w)  b = MaxPool<kernel_shape = [1, 1]>(a)  c = Conv(b, w)  d = Add(b, c)
    e = Conv(d, w)  f = Softmax<axis = 1>(e)  g = Conv(f, w)  y = Relu(g))")),
                                CheckOperator));
  NarrowPictures(graph);
  std::string narrow;
  std::string rounding;
  for (const Node& node : graph.nodes) {
    if (graph.values[node.outputs[0]].bfloat) narrow += node.name;
    if (node.may_round_operands) rounding += node.name;
  }
  EXPECT_EQ(narrow, "abcd");
  EXPECT_EQ(rounding, "ace");
}

TEST(FuseActivations, MovesOneIntoItsProducer) {
  EXPECT_EQ(Optimized(Body("a = Conv(x, w, wb) s = Sigmoid(a) y = Mul(a, s)")), "Conv");
  EXPECT_EQ(Optimized(Body("a = InstanceNormalization(x, wb, wb) y = Relu(a)")),
            "InstanceNormalization");
  EXPECT_EQ(Optimized(Body("a = Sub(x, wc) y = LeakyRelu<alpha = 0.3>(a)")), "Sub");
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Relu(a) y = Sigmoid(b)")), "Conv Sigmoid");
}

TEST(FuseActivations, LeavesAValueThatOthersRead) {
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) y = Relu(a)", "float y, float a")), "Conv Relu");
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Relu(a) y = Sub(a, b)")), "Conv Relu Sub");
}

TEST(FuseResiduals, KeepsTheOrderOfSumAndActivation) {
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Relu(a) y = Add(x, b)")), "Conv");
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Add(a, x) y = Relu(b)")), "Conv");
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Relu(a) c = Add(b, x) y = Relu(c)")), "Conv Add");
}

TEST(FuseResiduals, TakesAnAddendThatComesLaterOrBroadcasts) {
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Sigmoid(x) y = Add(a, b)")), "Sigmoid Conv");
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) p = GlobalMaxPool(x) b = Add(a, p) y = Relu(b)")),
            "GlobalMaxPool Conv");
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) y = Add(a, a)")), "Conv Add");
}

TEST(FoldFocus, MakesOneConvOfTheStemAndOfNothingElse) {
  const std::string stem = R"(
    (float[1,3,8,12] x, float[5,12,3,3] w, float[5] wb) => (float y) {
      ends = Constant<value_ints = [9223372036854775807, 9223372036854775807]>()
      axes = Constant<value_ints = [2, 3]>()
      steps = Constant<value_ints = [2, 2]>()
      s0 = Constant<value_ints = [0, 0]>()  p0 = Slice(x, s0, ends, axes, steps)
      s1 = Constant<value_ints = [1, 0]>()  p1 = Slice(x, s1, ends, axes, steps)
      s2 = Constant<value_ints = [0, 1]>()  p2 = Slice(x, s2, ends, axes, steps)
      s3 = Constant<value_ints = [1, 1]>()  p3 = Slice(x, s3, ends, axes, steps)
      stack = Concat<axis = 1>(p0, p1, p2, p3)
      y = Conv<pads = [1, 1, 1, 1]>(stack, w, wb)
    })";
  const auto with = [&](const char* from, const char* to) {
    return Optimized(absl::StrReplaceAll(stem, {{from, to}}));
  };
  EXPECT_EQ(Optimized(stem), "Conv");
  EXPECT_EQ(with("p0, p1, p2, p3", "p3, p3, p0, p1"), "Conv");
  EXPECT_EQ(with("pads = [1, 1, 1, 1]", "pads = [0, 1, 2, 0], strides = [2, 1]"), "Conv");
  constexpr char kUntouched[] = "Slice Slice Slice Slice Concat Conv";
  EXPECT_EQ(with("9223372036854775807", "6"), kUntouched);
  EXPECT_EQ(with("[2, 2]", "[4, 4]"), kUntouched);
  EXPECT_EQ(with("pads =", "dilations = [2, 2], pads ="), kUntouched);
}

}  // namespace
}  // namespace spotter::test
