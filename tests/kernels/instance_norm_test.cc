#include "kernels/cpu/instance_norm.h"

#include <numeric>

#include "kernels/reference/operators.h"
#include "tests/support/generators.h"
#include "tests/support/instance_norm_cases.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using enum DataType;
using enum Layout;

SPOTTER_ISA_SUITE(InstanceNormTest);

// With no output described, it runs in place.
testing::AssertionResult EqualsReference(const InstanceNormDesc& desc, const TestTensor& input,
                                         cpu::Isa isa, cpu::Context& context,
                                         const Tolerance& tolerance) {
  Random random(1);
  const TestTensor gamma = TestTensor({kF32, {desc.input.channels()}}).FillUniform(random, -2, 2);
  const TestTensor beta = TestTensor(gamma.desc()).FillUniform(random, -2, 2);
  const bool in_place = !desc.output.described();
  const TestTensor output = in_place ? input : TestTensor(desc.output);
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): written below.
  const TestTensor expected = output;
  reference::InstanceNorm(desc, input.data(), expected.data(), gamma.data<float>(),
                          beta.data<float>());
  Must(Must(cpu::InstanceNorm::Create(desc, isa))
           .Run(context, (in_place ? output : input).data(), output.data(), gamma.data<float>(),
                beta.data<float>()));
  return Matches(output, expected, tolerance);
}

TEST_P(InstanceNormTest, PassesTheMatrix) {
  Random random(1);
  for (const InstanceNormDesc& desc : InstanceNormMatrix(random)) {
    EXPECT_TRUE(EqualsReference(desc, TestTensor(desc.input).FillUniform(random, 1, 2), isa(),
                                context(), InstanceNormTolerance(desc.input.type)));
  }
}

TEST_P(InstanceNormTest, EqualsReferenceAtRandomShapes) {
  EXPECT_TRUE(rc::check([&] {
    const TensorDesc tensor = {*rc::gen::element(kF32, kF16),
                               {Draw(1, 3), Draw(1, 70), Draw(1, 30), Draw(1, 30)},
                               *rc::gen::element(kNchw, kNhwc)};
    InstanceNormDesc desc = {.input = tensor,
                             .epsilon = 1e-5f,
                             .per_channel = Draw(0, 1) == 1,
                             .activation = DrawActivation()};
    if (Draw(0, 1) == 1) desc.output = tensor;
    if (tensor.layout == kNhwc) desc.group_size = std::gcd(tensor.channels(), Draw(1, 12));
    DrawPixelStride(desc.input);
    DrawPixelStride(desc.output);
    Random random(Draw(0, 1000));
    SPOTTER_RC_EXPECT(EqualsReference(desc, TestTensor(desc.input).FillNormal(random), isa(),
                                      context(), {.mixed = tensor.type == kF32 ? 1e-4 : 2e-3}));
  }));
}

TEST_P(InstanceNormTest, IsStableWithALargeMeanAnOutlierOrNoVariance) {
  Random random(1);
  for (const Layout layout : {kNchw, kNhwc}) {
    const InstanceNormDesc desc = {.input = {kF32, {1, 3, 300, 301}, layout}};
    TestTensor input(desc.input);
    for (const auto& [low, high] : {std::pair(1e6, 1e6 + 1), {-1e4, -1e4 + 0.01}, {0.1, 0.1}}) {
      input.FillUniform(random, low, high);
      EXPECT_TRUE(EqualsReference(desc, input, isa(), context(), {.mixed = 1e-4})) << low;
      input.Set(0, 0);
      EXPECT_TRUE(EqualsReference(desc, input, isa(), context(), {.mixed = 1e-3})) << low;
    }
  }
}

TEST(InstanceNormValidation, NamesWhatIsWrong) {
  const auto with = [](void (*change)(InstanceNormDesc&)) {
    const TensorDesc tensor = {kF32, {4, 32, 64, 128}};
    InstanceNormDesc desc = {tensor, tensor};
    change(desc);
    return Validate(desc);
  };
  EXPECT_TRUE(with([](auto&) {}).ok());
  EXPECT_TRUE(with([](auto& d) { d.output = {}; }).ok());
  EXPECT_TRUE(with([](auto& d) { d.input = d.output = {kF32, {4, 128, 32, 64}, kNhwc}; }).ok());
  EXPECT_TRUE(Refused(with([](auto& d) { d.output.type = kF16; }), "output: type is F16"));
  EXPECT_TRUE(
      Refused(with([](auto& d) { d.output.shape[3] = 256; }), "output: shape is [4,32,64,256]"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.output.layout = kNhwc; }), "output: layout is NHWC"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.input.components = 2; }), "input: components is 2"));
  EXPECT_TRUE(
      Refused(with([](auto& d) { d.input.type = d.output.type = kS16; }), "input: type is S16"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.input = {}; }), "input: the tensor is missing"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.epsilon = 0; }), "epsilon is 0"));
}

}  // namespace
}  // namespace spotter::test
