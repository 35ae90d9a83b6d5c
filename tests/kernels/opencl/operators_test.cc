#include <cmath>

#include <gmock/gmock.h>

#include "kernels/opencl/box_transform.h"
#include "kernels/opencl/instance_norm.h"
#include "kernels/opencl/resize.h"
#include "kernels/opencl/upsample.h"
#include "kernels/reference/operators.h"
#include "tests/kernels/opencl/on_device.h"
#include "tests/support/box_transform_cases.h"
#include "tests/support/generators.h"
#include "tests/support/instance_norm_cases.h"
#include "tests/support/resize_cases.h"
#include "tests/support/upsample_cases.h"

namespace spotter::test {
namespace {

using enum DataType;
using enum Layout;
using testing::AssertionResult;

// Each Check runs an operator on random data and compares all of its output with the reference's.
class OpenClOperators : public OpenCl {
 protected:
  AssertionResult Check(const UpsampleDesc& desc, bool in_place = false) {
    TestTensor input(desc.input);
    const DeviceTensor from = Upload(input.FillUniform(random_, -1, 1));
    const TestTensor expected = in_place ? input : TestTensor(desc.output);
    const DeviceTensor to = in_place ? from : Upload(expected);
    Must(Must(opencl::Upsample::Create(device(), desc)).Run(from, to));
    reference::Upsample(desc, input.data<float>(), expected.data<float>());
    return Matches(to.Download(), expected,
                   {.abs = desc.mode == UpsampleMode::kNearest ? 0 : 1e-6});
  }

  AssertionResult Check(const opencl::Resize& resize, const ResizeCase& data) {
    const DeviceTensor output = Upload(data.output);
    Must(resize.Run(Upload(data.input), output));
    return data.Accepts(output.Download());
  }

  AssertionResult Check(const ResizeDesc& desc) {
    return Check(Must(opencl::Resize::Create(device(), desc)), ResizeCase(desc, random_));
  }

  // The device's result, and the reference's.
  std::pair<TestTensor, TestTensor> Normalize(const InstanceNormDesc& desc,
                                              const TestTensor& input) {
    const TensorDesc vector =
        desc.per_channel ? TensorDesc{kF32, {desc.input.channels()}} : TensorDesc{};
    TestTensor gamma(vector);
    TestTensor beta(vector);
    gamma.FillUniform(random_, 1, 2);
    beta.FillUniform(random_, -2, 2);
    // Oclgrind 21.10 gives scratch memory the stale size of a freed buffer with the same number,
    // and calls the rest uninitialized. A new context has no freed buffers.
    if (IsOclgrind(device())) SetUp();
    const bool in_place = !desc.output.described();
    const TestTensor expected = in_place ? input : TestTensor(desc.output);
    const DeviceTensor from = Upload(input);
    const DeviceTensor to = Upload(TestTensor(desc.output));
    Must(Must(opencl::InstanceNorm::Create(device(), desc))
             .Run(from, to, Upload(gamma), Upload(beta)));
    reference::InstanceNorm(desc, input.data(), expected.data(), gamma.data<float>(),
                            beta.data<float>());
    return {(in_place ? from : to).Download(), expected};
  }

  AssertionResult Check(const InstanceNormDesc& desc, const TestTensor& input) {
    const auto [output, expected] = Normalize(desc, input);
    return Matches(output, expected, InstanceNormTolerance(desc.input.type));
  }

  AssertionResult Check(const BoxTransformDesc& desc) {
    const BoxTransformCase data(desc, random_);
    const DeviceTensor output = Upload(TestTensor(desc.output));
    Must(Must(opencl::BoxTransform::Create(device(), desc))
             .Run(Upload(data.boxes), Upload(data.deltas), output));
    return data.Accepts(output.Download());
  }

  TestTensor Uniform(const TensorDesc& desc, double low, double high) {
    return TestTensor(desc).FillUniform(random_, low, high);
  }

  Random& random() { return random_; }

 private:
  Random random_{1};
};

// These also run under Oclgrind, which is a thousand times slower.
using OpenClSmall = OpenClOperators;

TEST_F(OpenClOperators, UpsamplePassesTheMatrix) {
  for (const UpsampleDesc& desc : UpsampleMatrix()) {
    for (int round = 0; round < 5; ++round) ASSERT_TRUE(Check(desc));
  }
}

TEST_F(OpenClSmall, UpsampleEqualsReference) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    random().seed(seed);
    UpsampleDesc desc =
        UpsampleOf({Draw(1, 2), Draw(1, 12), Draw(1, 7), Draw(1, 7)}, DrawExtent(1, 3),
                   *rc::gen::element(UpsampleMode::kNearest, UpsampleMode::kBilinear));
    DrawPixelStride(desc.input);
    DrawPixelStride(desc.output);
    SPOTTER_RC_EXPECT(Check(desc));
  }));
  EXPECT_TRUE(Check(UpsampleOf({1, 8, 5, 3}, {1, 1}, UpsampleMode::kBilinear), /*in_place=*/true));
}

TEST_F(OpenClOperators, ResizePassesTheImageMatrixAndReplays) {
  for (const ResizeDesc& desc : ResizeImageMatrix()) {
    const absl::StatusOr<opencl::Resize> resize = opencl::Resize::Create(device(), desc);
    if (desc.mode != ResizeMode::kNearest && desc.mode != ResizeMode::kLinear) {
      EXPECT_TRUE(Refused(resize, ToString(desc.mode)));
      continue;
    }
    const ResizeCase data(desc, random());
    EXPECT_TRUE(Check(Must(resize), data));
    EXPECT_TRUE(Check(*resize, data)) << "on other buffers";
    EXPECT_TRUE(Check(*resize, ResizeCase(desc, random()))) << "on other values";
  }
}

TEST_F(OpenClOperators, ResizePassesThePlanarMatrix) {
  for (const ResizeDesc& desc : ResizePlanarMatrix()) ASSERT_TRUE(Check(desc));
}

TEST_F(OpenClOperators, ResizePassesTheBlockedMatrix) {
  for (const ResizeDesc& desc : ResizeBlockedMatrix()) ASSERT_TRUE(Check(desc));
}

TEST_F(OpenClOperators, ResizeKeepsItsPlaceOnALongAxis) {
  for (const ResizeMode mode : {ResizeMode::kNearest, ResizeMode::kLinear}) {
    EXPECT_TRUE(Check(ResizeOf(mode, kF32, kNchw, 1, 1, {1, 300'007}, {1, 200'003})));
  }
}

TEST_F(OpenClSmall, ResizeEqualsReference) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    random().seed(seed);
    const Layout layout = *rc::gen::element(kNchw, kNhwc, kNchw44, kNchw88);
    const int64_t channels = layout == kNchw || layout == kNhwc ? Draw(1, 8) : 8;
    ResizeDesc desc = ResizeOf(*rc::gen::element(ResizeMode::kNearest, ResizeMode::kLinear),
                               *rc::gen::element(kU8, kF32, kF16), layout, Draw(1, 2), channels,
                               DrawExtent(1, 19), DrawExtent(1, 19));
    DrawPixelStride(desc.input);
    DrawPixelStride(desc.output);
    SPOTTER_RC_EXPECT(Check(desc));
  }));
}

TEST_F(OpenClOperators, InstanceNormPassesTheMatrix) {
  for (const InstanceNormDesc& desc : InstanceNormMatrix(random())) {
    EXPECT_TRUE(Check(desc, Uniform(desc.input, 1, 2)));
  }
}

TEST_F(OpenClOperators, InstanceNormIsStable) {
  for (const Layout layout : {kNchw, kNhwc}) {
    const InstanceNormDesc desc = {{kF32, {1, 3, 480, 640}, layout}};
    EXPECT_TRUE(Check(desc, Uniform(desc.input, 1e6, 1e6 + 2))) << "a large mean";
    EXPECT_TRUE(Check(desc, Uniform(desc.input, 1234.5, 1234.5))) << "a flat plane";
    TestTensor input = Uniform(desc.input, -1, 1);
    input.Set(0, 1e6);
    EXPECT_TRUE(Check(desc, input)) << "an outlier for a pivot";
  }
}

TEST_F(OpenClOperators, InstanceNormWithoutMixedPrecisionIsCoarserButDoesNotOverflow) {
  InstanceNormDesc desc = {{kF16, {1, 5, 200, 300}, kNhwc}};
  for (const auto& [low, high] : {std::pair(1, 2), {1000, 1010}, {-65000, 65000}}) {
    const TestTensor input = Uniform(desc.input, low, high);
    desc.mixed_precision = true;
    const auto [fine, expected] = Normalize(desc, input);
    desc.mixed_precision = false;
    const TestTensor coarse = Normalize(desc, input).first;
    EXPECT_TRUE(Matches(fine, expected, {.mixed = 0.001}));
    EXPECT_TRUE(Matches(coarse, expected, InstanceNormTolerance(kF16)));
    EXPECT_FALSE(Matches(coarse, fine, {.may_miss = 0.05}));
  }
}

TEST_F(OpenClSmall, InstanceNormEqualsReference) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    random().seed(seed);
    const TensorDesc tensor = {*rc::gen::element(kF32, kF16),
                               {Draw(1, 2), Draw(1, 19), Draw(1, 17), Draw(1, 17)},
                               *rc::gen::element(kNchw, kNhwc)};
    InstanceNormDesc desc = {.input = tensor,
                             .output = *rc::gen::element(tensor, TensorDesc{}),
                             .gamma = 1.5f,
                             .beta = -0.25f,
                             .epsilon = *rc::gen::element(1e-12f, 0.1f),
                             .per_channel = Draw(0, 1) == 1,
                             .mixed_precision = Draw(0, 1) == 1,
                             .activation = DrawActivation()};
    DrawPixelStride(desc.input);
    DrawPixelStride(desc.output);
    SPOTTER_RC_EXPECT(Check(desc, Uniform(desc.input, 1, 2)));
  }));
  const InstanceNormDesc several_chunks = {{kF32, {1, 1, 70, 71}}};
  EXPECT_TRUE(Check(several_chunks, Uniform(several_chunks.input, 1, 2)));
}

TEST_F(OpenClOperators, BoxTransformPassesTheMatrix) {
  for (const BoxTransformDesc& desc : BoxTransformMatrix()) {
    EXPECT_TRUE(Check(desc)) << "scale " << desc.scale;
  }
}

TEST_F(OpenClSmall, BoxTransformEqualsReference) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    random().seed(seed);
    BoxTransformDesc desc =
        BoxTransformOf(*rc::gen::element(kF32, kF16, kQAsymm16), Draw(1, 100), Draw(1, 8));
    desc.max_log_growth = *rc::gen::element(0.25f, desc.max_log_growth);
    SPOTTER_RC_EXPECT(Check(desc));
  }));
}

TEST_F(OpenClSmall, BoxTransformPassesNanOn) {
  const BoxTransformDesc desc = BoxTransformOf(kF32, 1, 1);
  BoxTransformCase data(desc, random());
  for (const int index : {0, 3}) data.deltas.Set(index, NAN);
  const DeviceTensor deltas = Upload(data.deltas);
  Must(Must(opencl::BoxTransform::Create(device(), desc)).Run(Upload(data.boxes), deltas, deltas));
  const TestTensor output = deltas.Download();
  for (int index = 0; index < 4; ++index) EXPECT_TRUE(std::isnan(output.Get(index))) << index;
}

TEST_F(OpenClSmall, BoxTransformWorksInPlaceWithNoOutputDescribed) {
  BoxTransformDesc desc = BoxTransformOf(kF32, 5, 3);
  const BoxTransformCase data(desc, random());
  desc.output = {};
  const DeviceTensor deltas = Upload(data.deltas);
  Must(Must(opencl::BoxTransform::Create(device(), desc)).Run(Upload(data.boxes), deltas, deltas));
  EXPECT_TRUE(data.Accepts(deltas.Download()));
}

}  // namespace
}  // namespace spotter::test
