// Pooling and upsampling.

#include <cmath>

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/pooling.h"
#include "kernels/cpu/upsample.h"
#include "kernels/reference/operators.h"
#include "tests/support/drawn_cases.h"
#include "tests/support/generators.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"
#include "tests/support/upsample_cases.h"

namespace spotter::test {
namespace {

SPOTTER_ISA_SUITE(SpatialTest);

template <typename Kernel, typename Desc, typename Element>
testing::AssertionResult EqualsReference(const Desc& desc,
                                         void (*oracle)(const Desc&, const Element*, Element*),
                                         cpu::Isa isa, cpu::Context& context, double tolerance) {
  Random random(1);
  const TestTensor input =
      TestTensor(desc.input).FillUniform(random, -1, IsQuantized(desc.input.type) ? 255 : 1);
  const TestTensor output(desc.output);
  const TestTensor expected(desc.output);
  oracle(desc, input.data<float>(), expected.data<float>());
  Must(Must(Kernel::Create(desc, isa)).Run(context, input.data<float>(), output.data<float>()));
  return Matches(output, expected, {.abs = tolerance});
}

TEST_P(SpatialTest, PoolingEqualsReference) {
  EXPECT_TRUE(rc::check([&] {
    const PoolingDesc desc = DrawPooling(DataType::kBF16);
    SPOTTER_RC_EXPECT(EqualsReference<cpu::Pooling>(desc, reference::Pooling, isa(), context(),
                                                    desc.mode == PoolingMode::kMax ? 0 : 1e-6));
  }));
}

TEST_P(SpatialTest, UpsamplePassesTheMatrix) {
  for (const UpsampleDesc& desc : UpsampleMatrix()) {
    EXPECT_TRUE(EqualsReference<cpu::Upsample>(desc, reference::Upsample, isa(), context(), 0));
  }
}

TEST_P(SpatialTest, UpsampleEqualsReference) {
  EXPECT_TRUE(rc::check([&] {
    const auto mode = static_cast<UpsampleMode>(Draw(0, 1));
    UpsampleDesc desc =
        UpsampleOf({Draw(1, 2), Draw(1, 40), Draw(1, 20), Draw(1, 20)}, DrawExtent(1, 4), mode);
    DrawPixelStride(desc.input);
    DrawPixelStride(desc.output);
    SPOTTER_RC_EXPECT(EqualsReference<cpu::Upsample>(desc, reference::Upsample, isa(), context(),
                                                     mode == UpsampleMode::kNearest ? 0 : 1e-5));
  }));
}

TEST_P(SpatialTest, UpsampleByOneWorksInPlace) {
  Random random(1);
  for (const UpsampleMode mode : {UpsampleMode::kNearest, UpsampleMode::kBilinear}) {
    const UpsampleDesc desc = UpsampleOf({1, 28, 40, 50}, {1, 1}, mode);
    TestTensor tensor(desc.input);
    const TestTensor expected = tensor.FillUniform(random, -1, 1);
    Must(Must(cpu::Upsample::Create(desc, isa()))
             .Run(context(), tensor.data<float>(), tensor.data<float>()));
    EXPECT_TRUE(Matches(tensor, expected));
  }
}

TEST_P(SpatialTest, MaxPoolingPassesNanOn) {
  const PoolingDesc desc = {.input = {DataType::kF32, {1, 1, 2, 2}, Layout::kNhwc},
                            .output = {DataType::kF32, {1, 1, 2, 1}, Layout::kNhwc},
                            .mode = PoolingMode::kMax,
                            .kernel = {1, 2}};
  const float input[] = {NAN, 1, 2, NAN};
  float output[2] = {};
  Must(Must(cpu::Pooling::Create(desc, isa())).Run(context(), input, output));
  EXPECT_TRUE(std::isnan(output[0]) && std::isnan(output[1]));
}

TEST(InPlace, IsRefusedWhereItWouldOverwriteUnreadInput) {
  const UpsampleDesc twice = UpsampleOf({1, 1, 2, 2}, {2, 2});
  const TensorDesc& picture = twice.input;
  const TensorDesc one_tap = {DataType::kF32, {1, 1, 1, 1}, Layout::kNhwc};
  float memory[16] = {};
  const auto refuses = [&](const auto& kernel) {
    cpu::Context context;
    return Refused(Must(kernel).Run(context, memory, memory), "cannot work in place");
  };
  EXPECT_TRUE(refuses(cpu::Upsample::Create(twice)));
  EXPECT_TRUE(refuses(cpu::Resize::Create({picture, twice.output})));
  EXPECT_TRUE(
      refuses(cpu::Pooling::Create({.input = picture, .output = picture, .kernel = {1, 1}})));
  EXPECT_TRUE(refuses(cpu::Convolution::Create(
      {.input = picture, .weights = one_tap, .output = picture}, memory, nullptr)));
}

TEST(SpatialValidation, NamesWhatIsWrong) {
  const UpsampleDesc good = UpsampleOf({1, 4, 2, 2}, {2, 2});
  EXPECT_TRUE(Refused(Validate(UpsampleDesc{good.input, good.output, {0, 2}}), "factor is (0,2)"));
  EXPECT_TRUE(
      Refused(Validate(UpsampleDesc{good.input, good.output, {2, 3}}), "must be [1,4,4,6]"));
  EXPECT_TRUE(Refused(
      Validate(UpsampleDesc{{DataType::kF32, {4, 2, 2}, Layout::kNhwc}, good.output}), "rank 4"));
  EXPECT_TRUE(Refused(Validate(UpsampleDesc{good.input, {}}), "output: the tensor is missing"));
  EXPECT_TRUE(Refused(Validate(PoolingDesc{.input = good.input,
                                           .output = good.input,
                                           .kernel = {2, 2},
                                           .window = {.pad_before = {2, 0}}}),
                      "padding is (2,0)"));
  EXPECT_TRUE(
      Refused(Validate(PoolingDesc{.input = good.input, .output = good.input, .kernel = {3, 1}}),
              "kernel spans (3,1)"));
}

}  // namespace
}  // namespace spotter::test
