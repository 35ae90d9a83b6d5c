#include "kernels/cpu/convolution.h"

#include "kernels/reference/operators.h"
#include "tests/support/convolution_cases.h"
#include "tests/support/generators.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using enum DataType;
using enum Layout;

SPOTTER_ISA_SUITE(ConvolutionTest);

testing::AssertionResult Passes(const ConvolutionDesc& desc, const ConvolutionCase& data,
                                cpu::Isa isa, cpu::Context& context) {
  const TestTensor output(desc.output);
  Must(Must(cpu::Convolution::Create(desc, data.weights.data(), data.bias.data(), isa))
           .Run(context, data.input.data(), output.data(), data.residual.data()));
  return data.Accepts(output);
}

// Each shape is a test, in which one run of the reference serves all instruction sets.
class DilatedMatrix : public testing::TestWithParam<ConvolutionShape> {
 protected:
  void ExpectOnEachIsa(const ConvolutionDesc& desc, int largest_code = 0) {
    ASSERT_TRUE(ValidateDilated(desc).ok());
    const ConvolutionCase data(desc, random_, largest_code);
    for (const cpu::Isa isa : cpu::SupportedIsas())
      EXPECT_TRUE(Passes(desc, data, isa, context_)) << ToString(isa);
  }

 private:
  Random random_{1};
  cpu::ThreadPool pool_{2};
  cpu::Context context_{&pool_};
};

INSTANTIATE_TEST_SUITE_P(, DilatedMatrix, testing::ValuesIn(DilatedConvolutionShapes()),
                         [](const auto& shape) { return shape.param.name; });

TEST_P(DilatedMatrix, Floats) {
  for (const DataType type : {kF32, kF16}) {
    for (const Layout layout : {kNchw, kNhwc})
      ExpectOnEachIsa(ConvolutionOf(GetParam(), type, layout));
  }
}

TEST_P(DilatedMatrix, CodesAreExact) {
  for (const Rounding rounding : {Rounding::kFixedPoint, Rounding::kOnceToEven}) {
    for (const auto& [layout, largest_code] : {std::pair(kNchw, 137), {kNchw, 20}, {kNhwc, 20}}) {
      ConvolutionDesc desc = ConvolutionOf(GetParam(), kQAsymm8, layout);
      desc.rounding = rounding;
      ExpectOnEachIsa(desc, largest_code);
    }
  }
}

// Any window that fits, around `channels` and `filters` per group.
ConvolutionShape DrawShape(int64_t groups, int64_t channels, int64_t filters, Extent kernel,
                           Window window) {
  window.pad_before = DrawExtent(0, 3);
  window.pad_after = DrawExtent(0, 3);
  const Extent span = SpanOf(kernel, window.dilation);
  const Extent size = {
      std::max<int64_t>(span.height - window.pad_before.height - window.pad_after.height, 1) +
          Draw(0, 14),
      std::max<int64_t>(span.width - window.pad_before.width - window.pad_after.width, 1) +
          Draw(0, 36)};
  return {.input = {Draw(1, 2), groups * channels, size.height, size.width},
          .weights = {groups * filters, channels, kernel.height, kernel.width},
          .window = window};
}

Window DrawWindow() { return {.stride = DrawExtent(1, 3), .dilation = DrawExtent(1, 3)}; }

// Adds a random epilogue and pixel strides.
void CheckVariant(ConvolutionDesc desc, cpu::Isa isa, cpu::Context& context) {
  if (!IsQuantized(desc.input.type)) {
    desc.activation = DrawActivation();
    desc.residual_order = static_cast<Residual>(Draw(0, 2));
    desc.residual = desc.output;
  }
  if (Draw(0, 3) == 0) desc.bias = {};
  for (TensorDesc* tensor : {&desc.input, &desc.output, &desc.residual}) DrawPixelStride(*tensor);
  Random random(Draw(0, 1000));
  SPOTTER_RC_EXPECT(Passes(desc, ConvolutionCase(desc, random, 255), isa, context));
}

TEST_P(ConvolutionTest, DenseAndGroupedEqualReference) {
  EXPECT_TRUE(rc::check([&] {
    const ConvolutionShape shape =
        DrawShape(Draw(1, 3), Draw(1, 9), Draw(2, 70), DrawExtent(1, 4), DrawWindow());
    CheckVariant(ConvolutionOf(shape, *rc::gen::element(kF32, kF32, kF16),
                               *rc::gen::element(kNhwc, kNhwc, kNchw)),
                 isa(), context());
  }));
}

TEST_P(ConvolutionTest, DepthwiseEqualsReference) {
  EXPECT_TRUE(rc::check([&] {
    Window window = DrawWindow();
    window.dilation.width = *rc::gen::element(1, 1, 1, 2);
    const Extent kernel = {Draw(1, 5), *rc::gen::element(1, 2, 3, 3, 5, 5, 7)};
    const ConvolutionDesc desc =
        ConvolutionOf(DrawShape(Draw(2, 70), 1, 1, kernel, window), kF32, kNhwc);
    RC_ASSERT(ChooseMethod(desc) == ConvolutionMethod::kDepthwise);
    CheckVariant(desc, isa(), context());
  }));
}

TEST_P(ConvolutionTest, WinogradEqualsReference) {
  EXPECT_TRUE(rc::check([&] {
    const ConvolutionDesc desc =
        ConvolutionOf(DrawShape(1, Draw(16, 35), Draw(16, 70), {3, 3}, {}), kF32, kNhwc);
    RC_ASSERT(ChooseMethod(desc) == ConvolutionMethod::kWinograd);
    CheckVariant(desc, isa(), context());
  }));
}

TEST_P(ConvolutionTest, WinogradHoldsItsAccuracyWithManyChannels) {
  Random random(1);
  for (const auto& [channels, filters] : {std::pair(512, 17), {384, 131}}) {
    const ConvolutionDesc desc = ConvolutionOf({.input = {1, channels, 13, 19},
                                                .weights = {filters, channels, 3, 3},
                                                .window = {.pad_before = {1, 1}}},
                                               kF32, kNhwc);
    EXPECT_TRUE(Passes(desc, ConvolutionCase(desc, random), isa(), context()));
  }
}

TEST_P(ConvolutionTest, CodesEqualReferenceAtAnyScale) {
  EXPECT_TRUE(rc::check([&] {
    const ConvolutionShape shape =
        DrawShape(Draw(1, 3), Draw(1, 12), Draw(1, 70), DrawExtent(1, 3), DrawWindow());
    ConvolutionDesc desc = ConvolutionOf(shape, kQAsymm8, *rc::gen::element(kNhwc, kNchw));
    desc.rounding = *rc::gen::element(Rounding::kFixedPoint, Rounding::kOnceToEven);
    for (TensorDesc* tensor : {&desc.input, &desc.weights, &desc.output}) {
      tensor->quantization = {1, static_cast<int32_t>(Draw(0, 255))};
    }
    // Weights within a signed byte of their zero take another path.
    if (Draw(0, 1) == 1) desc.weights.quantization.zero = 128;
    // Powers of two make ties common.
    desc.output.quantization.scale =
        std::ldexp(*rc::gen::element(1.0f, 1.37f), static_cast<int>(Draw(-18, 24)));
    CheckVariant(desc, isa(), context());
  }));
}

TEST_P(ConvolutionTest, CodesTakeScalesPerFilterAndATable) {
  EXPECT_TRUE(rc::check([&] {
    ConvolutionDesc desc = ConvolutionOf(
        DrawShape(Draw(1, 2), Draw(1, 12), Draw(1, 90), DrawExtent(1, 3), DrawWindow()), kQAsymm8,
        kNhwc);
    desc.rounding = Rounding::kOnceToEven;
    const bool signed_bytes = Draw(0, 1) == 1;
    for (int64_t k = 0; k < desc.weights.shape[0]; ++k) {
      desc.filter_quantization.push_back({static_cast<float>(Draw(1, 100)) / 10000,
                                          signed_bytes ? 128 : static_cast<int32_t>(Draw(0, 255))});
    }
    desc.output.quantization = {0.05f, 128};
    if (Draw(0, 2) == 0) {
      desc.output.type = kS32;
    } else {
      for (int code = 0; code < 256; ++code) desc.output_table.push_back(code * 37 + 11);
    }
    CheckVariant(desc, isa(), context());
  }));
}

TEST_P(ConvolutionTest, CodesAndFloatsMix) {
  EXPECT_TRUE(rc::check([&] {
    const auto types = rc::gen::element(kF32, kQAsymm8);
    const bool depthwise = Draw(0, 3) == 0;
    ConvolutionDesc desc =
        ConvolutionOf(depthwise ? DrawShape(Draw(2, 150), 1, 1, {3, 3}, {})
                                : DrawShape(1, Draw(1, 20), Draw(1, 90),
                                            *rc::gen::element(Extent{1, 1}, Extent{3, 3}), {}),
                      *types, kNhwc);
    desc.rounding = Rounding::kOnceToEven;
    desc.input.quantization.zero = desc.weights.quantization.zero = 128;
    desc.bias.type = IsQuantized(desc.input.type) && Draw(0, 1) == 1 ? kS32 : kF32;
    desc.output.quantization = {0.05f, 100};
    desc.residual = desc.output;
    desc.output.type = *types;
    desc.residual.type = *types;
    desc.activation = DrawActivation();
    desc.residual_order = static_cast<Residual>(Draw(0, 2));
    for (TensorDesc* tensor : {&desc.input, &desc.output, &desc.residual}) DrawPixelStride(*tensor);

    Random random(Draw(0, 1000));
    const ConvolutionCase data(desc, random, 255);
    const TestTensor output(desc.output);
    Must(Must(cpu::Convolution::Create(desc, data.weights.data(), data.bias.data(), isa()))
             .Run(context(), data.input.data(), output.data(), data.residual.data()));
    // A real value next to a tie may round either way.
    SPOTTER_RC_EXPECT(Matches(output, data.expected, {.abs = desc.output.type == kF32 ? 1e-3 : 1}));
    SPOTTER_RC_EXPECT(Matches(output, data.expected, {.abs = 1e-3, .may_miss = 0.1}));
  }));
}

// Whole numbers this small are exact in BF16, and so are their Winograd transforms.
TEST_P(ConvolutionTest, BfloatsEqualReferenceButForTheLastRounding) {
  EXPECT_TRUE(rc::check([&] {
    const auto types = rc::gen::element(kF32, kBF16, kBF16);
    const int64_t kind = Draw(0, 2);
    ConvolutionDesc desc = ConvolutionOf(
        kind == 0
            ? DrawShape(Draw(2, 70), 1, 1, {Draw(1, 5), *rc::gen::element(2, 3, 5)}, DrawWindow())
        : kind == 1
            ? DrawShape(1, Draw(16, 35), Draw(16, 70), {3, 3}, {})
            : DrawShape(Draw(1, 2), Draw(1, 12), Draw(1, 70), DrawExtent(1, 3), DrawWindow()),
        kF32, kNhwc);
    desc.may_round_operands = Draw(0, 3) != 0;
    desc.residual = desc.output;
    desc.activation = DrawActivation();
    desc.residual_order = Draw(0, 1) == 1 ? Residual::kNone : static_cast<Residual>(Draw(1, 2));
    for (TensorDesc* tensor : {&desc.input, &desc.output, &desc.residual}) {
      tensor->type = *types;
      DrawPixelStride(*tensor);
    }
    Random random(Draw(0, 1000));
    ConvolutionCase data(desc, random);
    for (TestTensor* tensor : {&data.input, &data.weights}) {
      for (int64_t i = 0; i < tensor->size(); ++i)
        tensor->Set(i, std::round(3 * tensor->Get(i)) / 4);
    }
    reference::Convolution(desc, data.input.data(), data.weights.data(), data.bias.data(),
                           data.expected.data(), data.residual.data());
    const TestTensor output(desc.output);
    Must(Must(cpu::Convolution::Create(desc, data.weights.data(), data.bias.data(), isa()))
             .Run(context(), data.input.data(), output.data(), data.residual.data()));
    SPOTTER_RC_EXPECT(Matches(output, data.expected,
                              {.abs = 1e-3, .rel = desc.output.type == kBF16 ? 0x1p-7 : 0}));
  }));
}

TEST_P(ConvolutionTest, BfloatSiluIsCloseOverItsWholeRange) {
  ConvolutionDesc desc =
      ConvolutionOf({.input = {1, 2, 1, 0x7f80}, .weights = {2, 2, 1, 1}}, kF32, kNhwc);
  desc.input.type = desc.output.type = kBF16;
  desc.bias = {};
  desc.may_round_operands = true;
  desc.activation = {Activation::Kind::kSilu};
  const float identity[] = {1, 0, 0, 1};
  const TestTensor input(desc.input);
  const TestTensor output(desc.output);
  for (int64_t i = 0; i < input.size(); ++i)
    static_cast<uint16_t*>(input.data())[i] = i % 2 << 15 | i / 2;
  Must(Must(cpu::Convolution::Create(desc, identity, nullptr, isa()))
           .Run(context(), input.data(), output.data()));
  for (int64_t i = 0; i < input.size(); ++i) {
    const double x = input.Get(i);
    if (std::abs(x) > 1e30) continue;  // Over the sigmoid's floor of 2^-126, that would show.
    const double silu = x / (1 + std::exp(-x));
    ASSERT_NEAR(output.Get(i), silu,
                0x1p-8 * std::abs(silu) + 3e-4 * std::min(std::abs(x) * 4, 1.0) + 1e-37)
        << x;
  }
}

TEST_P(ConvolutionTest, DepthwisePacksPixelsOfFewChannelsTogether) {
  Random random(1);
  for (const int64_t channels : {2, 4, 8, 16}) {
    for (const DataType type : {kF32, kBF16}) {
      ConvolutionDesc desc = ConvolutionOf({.input = {2, channels, 7, 125},
                                            .weights = {channels, 1, 3, 3},
                                            .window = {.pad_before = {1, 1}, .pad_after = {1, 1}}},
                                           kF32, kNhwc);
      desc.input.type = type;
      desc.may_round_operands = type == kBF16;
      desc.activation = Activation::Relu();
      ConvolutionCase data(desc, random);
      for (int64_t i = 0; i < data.weights.size(); ++i)
        data.weights.Set(i, std::round(16 * data.weights.Get(i)) / 16);
      reference::Convolution(desc, data.input.data(), data.weights.data(), data.bias.data(),
                             data.expected.data());
      EXPECT_TRUE(Passes(desc, data, isa(), context())) << channels;
    }
  }
}

TEST_P(ConvolutionTest, OneFilterServesEveryInputSize) {
  Random random(1);
  const auto sized = [](int64_t side) {
    return ConvolutionOf({.input = {1, 16, side, side}, .weights = {24, 16, 3, 3}}, kF32, kNhwc);
  };
  const ConvolutionCase first(sized(3), random);
  const auto filter =
      Must(cpu::PackFilter(sized(3), first.weights.data(), first.bias.data(), isa()));
  for (const int side : {3, 40, 7}) {
    const ConvolutionDesc desc = sized(side);
    const TestTensor input = TestTensor(desc.input).FillUniform(random, -1, 1);
    const TestTensor output(desc.output);
    const TestTensor expected(desc.output);
    Must(Must(cpu::Convolution::Create(desc, filter)).Run(context(), input.data(), output.data()));
    reference::Convolution(desc, input.data(), first.weights.data(), first.bias.data(),
                           expected.data());
    EXPECT_TRUE(Matches(output, expected, {.abs = 1e-4}));
  }
  const ConvolutionDesc other =
      ConvolutionOf({.input = {1, 16, 5, 5}, .weights = {8, 16, 3, 3}}, kF32, kNhwc);
  EXPECT_TRUE(Refused(cpu::Convolution::Create(other, filter), "not packed for"));
  EXPECT_TRUE(
      Refused(Must(cpu::Convolution::Create(sized(3), filter)).Run(context(), nullptr, nullptr),
              "input: the address is null"));
}

TEST(Requantization, TheTwoRulesDifferWhereExpected) {
  const float multiplier =
      OutputMultiplier(ConvolutionOf(DilatedConvolutionShapes()[0], kQAsymm8, kNchw));
  EXPECT_EQ(ToFixedPoint(multiplier).fraction, 1077952640);
  EXPECT_EQ(ToFixedPoint(multiplier).shift, 6);
  for (const auto& [sum, fixed_point, once] :
       {std::tuple(62, 10, 10), {63, 11, 10}, {-63, 9, 10}, {191, 12, 11}}) {
    EXPECT_EQ(reference::Requantize(sum, multiplier, Rounding::kFixedPoint) + 10, fixed_point);
    EXPECT_EQ(reference::Requantize(sum, multiplier, Rounding::kOnceToEven) + 10, once);
  }
}

TEST(ConvolutionMethodQuery, AnswersGemmForDilationWithoutValidating) {
  const auto method = [](DataType weights_type, const Shape& input, const Shape& weights,
                         const Shape& output, Window window) {
    return ChooseMethod({.input = {kF32, input},
                         .weights = {weights_type, weights},
                         .output = {kF32, output},
                         .window = window});
  };
  constexpr auto kGemm = ConvolutionMethod::kGemm;
  EXPECT_EQ(method(kF32, {1, 2, 8, 8}, {21, 5, 3, 3}, {1, 1, 6, 6}, {{1, 1}, {2, 1}}), kGemm);
  EXPECT_EQ(method(kF32, {4, 5, 27, 23}, {21, 5, 3, 3}, {4, 21, 25, 21}, {{1, 1}, {1, 2}}), kGemm);
  EXPECT_EQ(method(kF32, {1, 2, 3, 3}, {21, 5, 3, 3}, {1, 21, 25, 11}, {{1, 2}, {2, 2}}), kGemm);
  EXPECT_EQ(method(kF16, {4, 7, 27, 33}, {16, 7, 5, 5}, {4, 16, 12, 11},
                   {{2, 3}, {3, 3}, {0, 1}, {0, 1}}),
            kGemm);
  EXPECT_EQ(method(kF32, {}, {64, 64, 3, 3}, {}, {{1, 1}, {2, 2}}), kGemm);
  EXPECT_EQ(method(kF32, {}, {64, 64, 3, 3}, {}, {}), ConvolutionMethod::kWinograd);
  EXPECT_EQ(ChooseMethod({}), kGemm);
}

TEST(ConvolutionValidation, NamesWhatIsWrong) {
  const auto with = [](void (*change)(ConvolutionDesc&), DataType type = kF32) {
    ConvolutionDesc desc = ConvolutionOf(DilatedConvolutionShapes()[0], type, kNchw);
    change(desc);
    return ValidateDilated(desc);
  };
  EXPECT_TRUE(with([](auto& d) { d.bias = {}; }).ok());
  EXPECT_TRUE(Refused(with([](auto& d) { d.input.type = kS16; }), "input: type is S16"));
  EXPECT_TRUE(
      Refused(with([](auto& d) { d.input.shape[2] = 0; }), "input: shape [1,5,0,23] has a zero"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.weights = {}; }), "weights: the tensor is missing"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.weights.type = kF16; }), "weights: type is F16"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.weights.layout = kNhwc; }), "weights: layout is NHWC"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.weights.shape[1] = 4; }), "input has 5 channels"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.weights.shape.push_back(1); }), "rank 4"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.bias.shape = {20}; }), "bias: shape is [20]"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.bias.shape = {21, 1}; }), "bias: shape is [21,1]"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.bias.type = kF32; }, kQAsymm8), "must be S32"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.output.shape[3] = 9; }), "must be [1,21,23,10]"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.groups = 3; }), "groups is 3"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.window.stride.width = 0; }), "stride is (1,0)"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.window.dilation.height = 0; }), "dilation is (0,2)"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.window.dilation.height = 14; }), "kernel spans (29,5)"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.output.quantization.scale = 0; }, kQAsymm8),
                      "output: scale is 0"));
}

}  // namespace
}  // namespace spotter::test
