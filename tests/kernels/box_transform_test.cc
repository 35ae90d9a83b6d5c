#include "kernels/cpu/box_transform.h"

#include <array>
#include <cmath>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tests/support/box_transform_cases.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using enum DataType;

SPOTTER_ISA_SUITE(BoxTransformTest);

testing::AssertionResult EqualsReference(const BoxTransformDesc& desc, cpu::Isa isa,
                                         cpu::Context& context, Random& random) {
  const BoxTransformCase data(desc, random);
  const TestTensor output(desc.output);
  Must(Must(cpu::BoxTransform::Create(desc, isa))
           .Run(context, data.boxes.data(), data.deltas.data(), output.data()));
  return data.Accepts(output);
}

TEST_P(BoxTransformTest, PassesNanOn) {
  const float box[] = {10, 20, 19, 39};
  const float deltas[] = {NAN, 0, 0, NAN};
  std::array<float, 4> output{};
  Must(Must(cpu::BoxTransform::Create(BoxTransformOf(kF32, 1, 1), isa()))
           .Run(context(), box, deltas, output.data()));
  EXPECT_THAT(output, testing::Each(testing::IsNan()));
}

TEST_P(BoxTransformTest, MatchesAWorkedExample) {
  // 10 x 20 around (15, 30). It moves half a width right and doubles its height; the second class
  // grows past the limit on growth, and is clamped to the image.
  const float box[] = {10, 20, 19, 39};
  const float deltas[] = {0.5f, 0, 0, std::log(2.0f), 0, 0, 9, 9};
  std::array<float, 8> output{};
  Must(Must(cpu::BoxTransform::Create(BoxTransformOf(kF32, 1, 2), isa()))
           .Run(context(), box, deltas, output.data()));
  EXPECT_THAT(output, testing::Pointwise(testing::FloatNear(1e-3f),
                                         std::array<float, 8>{15, 10, 25, 50, 0, 0, 327.5f, 599}));
}

TEST_P(BoxTransformTest, PassesTheMatrix) {
  Random random(1);
  for (const BoxTransformDesc& desc : BoxTransformMatrix()) {
    EXPECT_TRUE(EqualsReference(desc, isa(), context(), random)) << "scale " << desc.scale;
  }
}

TEST_P(BoxTransformTest, EqualsReferenceAtRandomSizes) {
  EXPECT_TRUE(rc::check([&](uint32_t seed) {
    Random random(seed);
    const BoxTransformDesc desc =
        BoxTransformOf(*rc::gen::element(kF32, kF16, kQAsymm16), *rc::gen::inRange(1, 700),
                       *rc::gen::inRange(1, 9));
    RC_ASSERT(static_cast<bool>(EqualsReference(desc, isa(), context(), random)));
  }));
}

TEST(BoxTransformValidation, NamesWhatIsWrong) {
  const BoxTransformDesc good = BoxTransformOf(kF32, 128, 32);
  EXPECT_TRUE(Validate(good).ok());
  const auto with = [&](void (*change)(BoxTransformDesc&)) {
    BoxTransformDesc desc = good;
    change(desc);
    return Validate(desc);
  };
  EXPECT_TRUE(with([](auto& d) { d.output = {}; }).ok());
  EXPECT_TRUE(Refused(with([](auto& d) { d.boxes = {}; }), "boxes: the tensor is missing"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.boxes.shape = {128, 5}; }), "boxes: shape is [128,5]"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.boxes.shape = {1, 128, 4}; }), "rank"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.boxes.shape = {0, 4}; }), "zero extent"));
  EXPECT_TRUE(Refused(
      with([](auto& d) { d.boxes.type = kF16, d.deltas.shape = d.output.shape = {128, 127}; }),
      "deltas: type is F32"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.deltas.shape = d.output.shape = {128, 127}; }),
                      "multiple of 4"));
  EXPECT_TRUE(
      Refused(with([](auto& d) { d.deltas.shape = d.output.shape = {100, 128}; }), "128 boxes"));
  EXPECT_TRUE(
      Refused(with([](auto& d) { d.output.shape = {100, 128}; }), "output: shape is [100,128]"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.output.shape = {100, 128}, d.scale = 0; }), "output"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.output.type = kF16; }), "output: type is F16"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.scale = 0; }), "scale is 0"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.scale = -1; }), "scale is -1"));
  EXPECT_TRUE(Refused(
      with([](auto& d) { d = BoxTransformOf(kQAsymm16, 1, 1), d.boxes.quantization.scale = 1; }),
      "0.125"));
}

}  // namespace
}  // namespace spotter::test
