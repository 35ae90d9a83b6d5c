#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "tests/engine/models.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

// The operators that are left of `graph`, which must still compute the same.
std::string Optimized(const std::string& graph) {
  EXPECT_TRUE(EqualsItsNodes(graph));
  return absl::StrJoin(Must(Compile(graph))->graph().nodes, " ",
                       [](std::string* out, const Node& node) { *out += node.op; });
}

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

TEST(FuseSwish, TakesEitherOrderButOnlyOfOneValue) {
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(x, s)")), "Swish");
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(s, x)")), "Swish");
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(wc, s)")), "Sigmoid Mul");
  EXPECT_EQ(Optimized(Body("s = Sigmoid(x) y = Mul(x, s)", "float y, float s")), "Sigmoid Swish");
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
  EXPECT_EQ(Optimized(Body("a = Conv(x, w) b = Add(a, wc) y = Relu(b)")), "Conv");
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
