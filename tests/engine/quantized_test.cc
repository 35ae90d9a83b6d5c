// Quantized graphs run on the integer kernels, and give what their nodes give in float.

#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "tests/engine/models.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

// Scales are powers of two, so that float and integer arithmetic round alike. $0 is the codes'
// type.
constexpr char kHead[] = R"(
  (float[1,8,6,6] x, float[8,8,3,3] w, float[8,1,3,3] wd, float[8] wb) => (float y) {
    fine = Constant<value = float {0.0078125}>()  coarse = Constant<value = float {0.03125}>()
    zero = Constant<value = $0 {100}>()
    steps = Constant<value_floats = [0.00390625, 0.0078125, 0.015625, 0.00390625, 0.0078125,
                                     0.015625, 0.00390625, 0.0078125]>()
    zeros = Constant<value = int8[8] {0, 0, 0, 0, 0, 0, 0, 0}>()
    wq = QuantizeLinear<axis = 0>(w, steps, zeros)  weights = DequantizeLinear<axis = 0>(wq, steps, zeros)
    wdq = QuantizeLinear<axis = 0>(wd, steps, zeros)  deep = DequantizeLinear<axis = 0>(wdq, steps, zeros)
    sums = Mul(steps, fine)  scaled = Div(wb, sums)  bq = Cast<to = 6>(scaled)
    bias = DequantizeLinear<axis = 0>(bq, sums)
    xq = QuantizeLinear(x, fine, zero)  in = DequantizeLinear(xq, fine, zero)
)";

std::string Rounded(const char* from, const char* to, const char* scale = "coarse") {
  return absl::Substitute(
      " $1q = QuantizeLinear($0, $2, zero) $1 = DequantizeLinear($1q, $2, zero) ", from, to, scale);
}

// What is left of the graph, for unsigned and signed codes alike.
std::string Fused(const std::string& nodes, absl::string_view precision = "int8") {
  const auto graph = [&](const char* type, const char* zero) {
    return absl::StrReplaceAll(kHead, {{"$0", type}, {"100", zero}}) + nodes + "}";
  };
  EXPECT_EQ(Must(Compile(graph("uint8", "100")))->precision(), precision);
  std::string left = Optimized(graph("uint8", "100"));
  EXPECT_EQ(Optimized(graph("int8", "-28")), left);
  return left;
}

constexpr char kConvNode[] = "c = Conv<pads = [1, 1, 1, 1]>(in, weights, bias)";

TEST(QuantizedGraph, RoundsInTheConv) {
  EXPECT_EQ(Fused(kConvNode + Rounded("c", "r") + "y = Neg(r)"), "Requantize Conv Neg");
  EXPECT_EQ(Fused(std::string(kConvNode) + "y = Relu(c)"), "Requantize Conv");
}

TEST(QuantizedGraph, FusesAnActivationAndAResidualBeforeTheRounding) {
  EXPECT_EQ(Fused(std::string(kConvNode) + "a = Relu(c) b = Add(a, in)" + Rounded("b", "r") +
                  "y = Neg(r)"),
            "Requantize Conv Neg");
}

TEST(QuantizedGraph, MakesOneTableOfAnActivationThatRoundsAtEachStep) {
  const std::string silu = kConvNode + Rounded("c", "r") + "s = Sigmoid(r)" +
                           Rounded("s", "g", "fine") + "m = Mul(r, g)" + Rounded("m", "out");
  EXPECT_EQ(Fused(silu + "y = Neg(out)"), "Requantize Conv Neg");
  EXPECT_EQ(Fused(silu + "d = Conv(out, weights)" + Rounded("d", "y")),
            "Requantize Conv Conv Identity");
  EXPECT_EQ(Fused(silu + "y = Max(out, g)"), "Requantize Conv Sigmoid Mul Max");
}

TEST(QuantizedGraph, MovesCodesWithoutDecodingThem) {
  EXPECT_EQ(Fused(kConvNode + Rounded("c", "r") + R"(
                    a, b = Split<axis = 1>(r)  j = Concat<axis = 1>(b, in, r))" +
                  Rounded("j", "k") + R"(
                    doubled = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()
                    u = Resize(k, , doubled))" +
                  Rounded("u", "v") + "y = Neg(v)"),
            "Requantize Conv Split Concat Resize Neg");
}

TEST(QuantizedGraph, DoesNotOverflowWithAHugeBias) {
  EXPECT_EQ(Fused(R"(
    most = Constant<value = int32 {2147483647}>()  eight = Constant<value_ints = [8]>()
    all = Expand(most, eight)  huge = DequantizeLinear<axis = 0>(all, sums)
    y = Conv(in, weights, huge))"),
            "Requantize Conv");
}

TEST(QuantizedGraph, RoundsWhatACastMadeHalfPrecision) {
  EXPECT_EQ(Fused("h = Cast<to = 10>(x)" + Rounded("h", "r") + "y = Conv(r, weights)"),
            "Cast Conv");
}

TEST(QuantizedGraph, LeavesDepthwiseConvolutionsInFloat) {
  EXPECT_EQ(Fused("c = Conv<group = 8>(in, deep, bias)" + Rounded("c", "r") + "y = Neg(r)", "f32"),
            "Requantize Conv Neg");
}

TEST(QuantizedGraph, RunsOperatorsOnCodesAsTheirDefinitions) {
  EXPECT_EQ(Fused(R"(
    c = QLinearConv<pads = [1, 1, 1, 1]>(xq, fine, zero, wq, steps, zeros, coarse, zero, bq)
    r = DequantizeLinear(c, coarse, zero)  y = Neg(r))"),
            "Requantize Conv Neg");
}

TEST(QuantizedGraph, FusesAConvIntegerWithItsScaling) {
  EXPECT_EQ(Fused(R"(
    weight_zero = Constant<value = uint8 {140}>()  codes = QuantizeLinear(w, fine, weight_zero)
    q, step, origin = DynamicQuantizeLinear(x)
    whole = ConvInteger<pads = [1, 1, 1, 1]>(q, codes, origin, weight_zero)  real = Cast<to = 1>(whole)
    both = Mul(step, fine)  c = Mul(real, both)
    column = Constant<value_ints = [1, -1, 1, 1]>()  shift = Reshape(wb, column)
    b = Add(c, shift)  y = Relu(b))"),
            "DynamicQuantizeLinear Conv");
}

}  // namespace
}  // namespace spotter::test
