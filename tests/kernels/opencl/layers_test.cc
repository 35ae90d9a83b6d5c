// The kernels that a network needs beside the core operators.

#include <algorithm>

#include "kernels/opencl/elementwise.h"
#include "kernels/opencl/letterbox.h"
#include "kernels/opencl/lines.h"
#include "kernels/opencl/pooling.h"
#include "kernels/reference/letterbox.h"
#include "kernels/reference/operators.h"
#include "tests/kernels/opencl/on_device.h"
#include "tests/support/drawn_cases.h"
#include "tests/support/generators.h"

namespace spotter::test {
namespace {

using enum DataType;

// These also run under Oclgrind.
class OpenClSmallLayers : public OpenCl {
 protected:
  template <typename Kernel, typename Desc>
  testing::AssertionResult Check(const Desc& desc, const TestTensor& input,
                                 const TensorDesc& result,
                                 void (*oracle)(const Desc&, const void*, void*),
                                 double tolerance) {
    const TestTensor expected(result);
    const DeviceTensor output = Upload(expected);
    Must(Must(Kernel::Create(device(), desc)).Run(Upload(input), output));
    oracle(desc, input.data(), expected.data());
    return Matches(output.Download(), expected, {.mixed = tolerance});
  }

  bool LetterboxAgrees(Source (*random_source)(Random&), double levels) {
    return rc::check([&](uint32_t seed) {
      Random random(seed);
      const Source shape = random_source(random);
      const LetterboxDesc desc = RandomLetterbox(random, shape.layout);
      TestTensor source({kU8, {shape.bytes}});
      source.FillUniform(random, 0, 255);
      const Extent canvas = desc.placement.canvas;
      const TestTensor expected({kF32, {canvas.height, canvas.width, 3}});
      const DeviceTensor output = Upload(expected);
      reference::Letterbox(desc, source.data<uint8_t>(), expected.data<float>());
      const auto staged = Must(opencl::StagedPicture::Of(desc, source.data<uint8_t>()));
      Must(Must(opencl::Letterbox::Create(device(), canvas, kF32))
               .Run(Must(opencl::Buffer::Upload(device(), staged.data(), staged.size())), output));
      SPOTTER_RC_EXPECT(Matches(output.Download(), expected, {.abs = levels}));
    });
  }
};

TEST_F(OpenClSmallLayers, ElementwiseEqualsReference) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    Random random(seed);
    const auto types = rc::gen::element(kF32, kF16, kQAsymm8);
    // Nothing comes near a tie with these scales.
    ElementwiseDesc desc = {.op = static_cast<ElementwiseOp>(Draw(0, 6)),
                            .a = {.quantization = {1, 30}},
                            .b = {.quantization = {2, 101}},
                            .output = {.quantization = {3, 7}}};
    const bool rounds = desc.op != ElementwiseOp::kDivide && Draw(0, 2) == 0;
    if (!rounds) desc.activation = DrawActivation();
    for (int64_t rank = Draw(0, 5); rank > 0; --rank)
      desc.shape.push_back(Draw(1, rank <= 2 ? 13 : 3));
    const TestTensor a = DrawOperand(rounds ? kQAsymm8 : *types, desc.shape, true, desc.a, random);
    const TestTensor b = DrawOperand(rounds ? kQAsymm8 : *types, desc.shape, true, desc.b, random);
    const DataType type = rounds ? kQAsymm8 : *rc::gen::element(kF32, kF16);
    const TestTensor expected(DrawOperand(type, desc.shape, false, desc.output, random).desc());
    const DeviceTensor output = Upload(expected);
    reference::Elementwise(desc, a.data(), b.data(), expected.data());
    Must(Must(opencl::Elementwise::Create(device(), desc)).Run(Upload(a), Upload(b), output));
    SPOTTER_RC_EXPECT(Matches(output.Download(), expected, {.mixed = type == kF16 ? 1e-3 : 2e-6}));
  }));
}

TEST_F(OpenClSmallLayers, PoolingEqualsReference) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    Random random(seed);
    PoolingDesc desc = DrawPooling(kF16);
    // The simulator takes seconds for each 10,000 taps.
    RC_PRE(!IsOclgrind(device()) ||
           ElementCount(desc.output.shape) * desc.kernel.height * desc.kernel.width < 10'000);
    SPOTTER_RC_EXPECT(Check<opencl::Pooling>(
        desc, TestTensor(desc.input).FillUniform(random, 0, 100), desc.output, reference::Pooling,
        desc.mode == PoolingMode::kMax ? 0 : 1e-6));
  }));
}

TEST_F(OpenClSmallLayers, LinesEqualReference) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    Random random(seed);
    const auto op = static_cast<LineOp>(Draw(0, 5));
    const bool is_softmax = op == LineOp::kSoftmax;
    const LinesDesc desc = {op, kF32, Draw(1, 5), Draw(1, 150), is_softmax ? 1 : Draw(1, 11)};
    TestTensor input({kF32, {desc.outer, desc.length, desc.inner}});
    SPOTTER_RC_EXPECT(Check<opencl::Lines>(
        desc, input.FillUniform(random, 0.5, 1.5),
        {kF32, {desc.outer, is_softmax ? desc.length : 1, desc.inner}}, reference::Lines, 1e-5));
  }));
}

TEST_F(OpenClSmallLayers, LetterboxIsWithinAGreyLevelOfTheReference) {
  EXPECT_TRUE(LetterboxAgrees(RandomRgb, 1));
}

// As on the CPU.
TEST_F(OpenClSmallLayers, LetterboxDiffersOnYuvOnlyByRounding) {
  EXPECT_TRUE(LetterboxAgrees(RandomYuv, 2.2));
}

TEST(StagedPicture, HoldsOnlyTheRowsThatAreRead) {
  const std::vector<uint8_t> frame(size_t{3840} * 2160 * 3);
  const LetterboxDesc desc = {.source = PixelLayout{{2160, 3840}, int64_t{3} * 3840},
                              .placement = {.canvas = {256, 416}, .picture = {234, 416}}};
  constexpr int64_t kRowBytes = int64_t{2} * 234 * 3 * 3840;
  EXPECT_LT(Must(opencl::StagedPicture::Of(desc, frame.data())).size(), kRowBytes + 30'000);
}

}  // namespace
}  // namespace spotter::test
