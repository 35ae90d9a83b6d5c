#include "kernels/cpu/elementwise.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/half.h"
#include "kernels/reference/operators.h"
#include "tests/support/drawn_cases.h"
#include "tests/support/generators.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {
namespace {

using enum DataType;

SPOTTER_ISA_SUITE(ElementwiseTest);

void CheckRandomLayout(ElementwiseDesc desc, DataType in, DataType out, cpu::Isa isa,
                       cpu::Context& context, double tolerance) {
  for (int64_t rank = Draw(0, 4); rank > 0; --rank)
    desc.shape.push_back(Draw(1, rank <= 2 ? 90 : 4));
  Random random(Draw(0, 1000));
  const TestTensor a = DrawOperand(in, desc.shape, true, desc.a, random);
  const TestTensor b = DrawOperand(in, desc.shape, true, desc.b, random);
  const TestTensor output(DrawOperand(out, desc.shape, false, desc.output, random).desc());
  const TestTensor expected(output.desc());
  reference::Elementwise(desc, a.data(), b.data(), expected.data());
  Must(Must(cpu::Elementwise::Create(desc, isa)).Run(context, a.data(), b.data(), output.data()));
  SPOTTER_RC_EXPECT(Matches(output, expected, {.mixed = tolerance}));
}

TEST_P(ElementwiseTest, CopiesExactly) {
  EXPECT_TRUE(rc::check([&] {
    const auto types = rc::gen::element(kF32, kF32, kF32, kF16, kF16, kU8, kS32, kS64);
    CheckRandomLayout({}, *types, *types, isa(), context(), 0);
  }));
}

TEST_P(ElementwiseTest, ArithmeticEqualsReference) {
  EXPECT_TRUE(rc::check([&] {
    const DataType type = *rc::gen::element(kF32, kF32, kF32, kS32, kS64);
    const ElementwiseDesc desc = {.op = static_cast<ElementwiseOp>(Draw(0, 7)),
                                  .activation = type == kF32 ? DrawActivation() : Activation{}};
    CheckRandomLayout(desc, type, type, isa(), context(), type == kF32 ? 1e-6 : 0);
  }));
}

TEST_P(ElementwiseTest, CopiesAndAddsBfloatsExactly) {
  EXPECT_TRUE(rc::check([&] {
    const auto types = rc::gen::element(kF32, kBF16, kBF16);
    CheckRandomLayout({}, *types, *types, isa(), context(), 0);
    CheckRandomLayout({.op = ElementwiseOp::kAdd}, kBF16, *types, isa(), context(), 0);
  }));
}

TEST_P(ElementwiseTest, ComputesOnCodes) {
  EXPECT_TRUE(rc::check([&] {
    // Nothing comes near a tie with these scales.
    const ElementwiseDesc desc = {
        .op = static_cast<ElementwiseOp>(Draw(0, 2)),
        .a = {.quantization = {1, 30}},
        .b = {.quantization = {2, 60}},
        .output = {.quantization = {3, 7}},
        .activation = *rc::gen::element(Activation{}, Activation::Relu())};
    CheckRandomLayout(desc, kQAsymm8, *rc::gen::element(kF32, kQAsymm8), isa(), context(), 0);
  }));
}

TEST_P(ElementwiseTest, FunctionsAreAccurateOverTheWholeRange) {
  using enum ElementwiseOp;
  constexpr int64_t kCount = 40000;
  TestTensor input({kF32, {kCount}});
  // From 1e-6 to 80, with either sign.
  for (int64_t i = 0; i < kCount; ++i)
    input.Set(i, (i % 2 == 0 ? 1e-6 : -1e-6) * std::pow(8e7, static_cast<double>(i) / kCount));
  for (const ElementwiseOp op : {kExp, kErf, kTanh, kSoftplus}) {
    const ElementwiseDesc desc = {
        .op = op, .shape = {kCount}, .a = {kF32, {1}}, .output = {kF32, {1}}};
    const auto kernel = Must(cpu::Elementwise::Create(desc, isa()));
    const TestTensor output(input.desc());
    const TestTensor expected(input.desc());
    reference::Elementwise(desc, input.data(), nullptr, expected.data());
    Must(kernel.Run(context(), input.data(), nullptr, output.data()));
    EXPECT_TRUE(Matches(output, expected, {.rel = 1e-5})) << static_cast<int>(op);

    TestTensor edges = input;
    edges.Set(0, NAN);
    edges.Set(1, INFINITY);
    edges.Set(2, -INFINITY);
    Must(kernel.Run(context(), edges.data(), nullptr, output.data()));
    EXPECT_TRUE(std::isnan(output.Get(0)));
    EXPECT_EQ(output.Get(1), Apply(op, INFINITY, 0));
    EXPECT_NEAR(output.Get(2), Apply(op, -INFINITY, 0), 1e-37);
  }
}

TEST_P(ElementwiseTest, RefusesToDivideAnIntegerByZero) {
  const Strided pair = {kS64, {1}};
  const auto divide =
      Must(cpu::Elementwise::Create({ElementwiseOp::kDivide, {2}, pair, pair, pair}, isa()));
  const int64_t a[] = {7, 5};
  const int64_t b[] = {2, 0};
  int64_t output[2];
  EXPECT_TRUE(Refused(divide.Run(context(), a, b, output), "divided by 0"));
}

TEST_P(ElementwiseTest, SigmoidAndSiluAreAccurateOverTheWholeRangeAndKeepNan) {
  constexpr int64_t kCount = 40001;
  TestTensor input({kF32, {kCount}});
  for (int64_t i = 0; i < kCount; ++i) input.Set(i, static_cast<double>(i) / 100 - 200);
  for (const auto kind : {Activation::Kind::kSigmoid, Activation::Kind::kSilu}) {
    const ElementwiseDesc desc = {
        .shape = {kCount}, .a = {kF32, {1}}, .output = {kF32, {1}}, .activation = {kind}};
    const auto kernel = Must(cpu::Elementwise::Create(desc, isa()));
    const TestTensor output(input.desc());
    const TestTensor expected(input.desc());
    reference::Elementwise(desc, input.data(), nullptr, expected.data());
    Must(kernel.Run(context(), input.data(), nullptr, output.data()));
    EXPECT_TRUE(Matches(output, expected, {.abs = 1e-30, .rel = 1e-5}));
    EXPECT_TRUE(Matches(output, expected, {.mixed = 3e-7}));

    TestTensor broken = input;
    broken.Set(0, NAN);
    Must(kernel.Run(context(), broken.data(), nullptr, output.data()));
    EXPECT_TRUE(std::isnan(output.Get(0)));
  }
}

TEST(HalfTest, RoundTripsEveryValueAndRoundsTiesToEven) {
  const auto value = [](int bits) {
    return static_cast<float>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
  };
  const auto bits = [](float x) { return std::bit_cast<uint16_t>(Half(x)); };
  for (int code = 0; code < 0x7bff; ++code) {
    ASSERT_EQ(bits(-value(code)), code | 0x8000);
    const float middle = (value(code) + value(code + 1)) / 2;
    ASSERT_EQ(bits(middle), code + code % 2);
    ASSERT_EQ(bits(std::nextafter(middle, 0.0f)), code);
    ASSERT_EQ(bits(std::nextafter(middle, INFINITY)), code + 1);
  }
  EXPECT_EQ(value(0x0001), 0x1p-24f);
  EXPECT_EQ(value(0x3c00), 1);
  EXPECT_EQ(value(bits(65519)), 65504);
  EXPECT_EQ(value(bits(65520)), INFINITY);
  EXPECT_TRUE(std::isnan(value(bits(NAN))));
}

}  // namespace
}  // namespace spotter::test
