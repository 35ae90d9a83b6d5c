#include "kernels/cpu/lines.h"

#include <cmath>

#include "kernels/cpu/blend.h"
#include "kernels/reference/operators.h"
#include "tests/support/generators.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {
namespace {

using enum DataType;

SPOTTER_ISA_SUITE(LinesTest);

TEST_P(LinesTest, EqualReference) {
  EXPECT_TRUE(rc::check([&] {
    const auto op = static_cast<LineOp>(Draw(0, 5));
    const bool softmax = op == LineOp::kSoftmax;
    const LinesDesc desc = {op, softmax ? kF32 : *rc::gen::element(kF32, kF32, kS32, kF64),
                            Draw(1, 9), Draw(1, op == LineOp::kProduct ? 6 : 70),
                            softmax || Draw(0, 1) == 1 ? 1 : Draw(2, 40)};
    Random random(Draw(0, 1000));
    // Far below 0, so that a lane of padding would show in a maximum.
    const TestTensor input = TestTensor({desc.type, {desc.outer, desc.length, desc.inner}})
                                 .FillUniform(random, softmax ? -120 : -20, -10);
    const TestTensor output({desc.type, {desc.outer, softmax ? desc.length : 1, desc.inner}});
    const TestTensor expected(output.desc());
    reference::Lines(desc, input.data(), expected.data());
    Must(Must(cpu::Lines::Create(desc, isa())).Run(context(), input.data(), output.data()));
    SPOTTER_RC_EXPECT(Matches(output, expected, {.mixed = 2e-6}));
  }));
}

TEST_P(LinesTest, KeepNanAndGiveMaskedElementsNoWeight) {
  const auto first = [&](LineOp op, std::vector<float> line) {
    std::vector<float> output(line.size());
    Must(Must(cpu::Lines::Create({.op = op, .length = std::ssize(line)}, isa()))
             .Run(context(), line.data(), output.data()));
    return output[0];
  };
  for (const LineOp op : {LineOp::kMax, LineOp::kMin, LineOp::kSoftmax})
    EXPECT_TRUE(std::isnan(first(op, {1, NAN, 2})));
  // These lengths have paths of their own.
  for (const size_t length : {2, 4, 8, 16}) {
    std::vector<float> line(length, 1);
    line.back() = NAN;
    EXPECT_TRUE(std::isnan(first(LineOp::kSoftmax, line))) << length;
  }
  EXPECT_NEAR(first(LineOp::kSoftmax, {-500, -501}), 1 / (1 + std::exp(-1.0)), 1e-6);
  EXPECT_EQ(first(LineOp::kSoftmax, {-INFINITY, 3, 1}), 0);
}

TEST_P(LinesTest, BlendIsAWeightedSumOfRows) {
  Random random(1);
  const cpu::Blend::Tap taps[] = {{37, 0.25f}, {0, -2}};
  const TestTensor input = TestTensor({kF32, {int64_t{2} * 37}}).FillUniform(random, -1, 1);
  const TestTensor output({kF32, {37}});
  Must(cpu::Blend::Create(isa())).Row(taps, input.data<float>(), 37, 5, output.data<float>());
  for (int i = 0; i < 37; ++i)
    EXPECT_NEAR(output.Get(i), 5 + input.Get(37 + i) / 4 - 2 * input.Get(i), 1e-6);
}

}  // namespace
}  // namespace spotter::test
