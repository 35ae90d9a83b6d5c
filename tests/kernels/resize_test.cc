#include "kernels/cpu/resize.h"

#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "kernels/reference/resize.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/resize_cases.h"
#include "tests/support/status.h"

namespace spotter::test {
namespace {

using enum DataType;
using enum Layout;
using enum ResizeMode;

SPOTTER_ISA_SUITE(ResizeTest);

testing::AssertionResult EqualsReference(const ResizeDesc& desc, cpu::Isa isa,
                                         cpu::Context& context, Random& random) {
  const ResizeCase data(desc, random);
  Must(Must(cpu::Resize::Create(desc, isa)).Run(context, data.input.data(), data.output.data()));
  return data.Accepts(data.output);
}

ResizeDesc RandomResize(Random& random) {
  const auto draw = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const auto extent = [&] { return Extent{draw(1, 1 << draw(0, 6)), draw(1, 1 << draw(1, 8))}; };
  const auto mode = static_cast<ResizeMode>(draw(0, 4));
  const DataType type = std::array{kU8, kF32, kF16}[draw(0, 2)];
  const auto layout = static_cast<Layout>(draw(0, 3));
  const Extent from = extent();
  const Extent to = extent();
  ResizeDesc desc = ResizeOf(mode, type, layout, 1, layout == kNchw ? 2 : 8, from, to);
  if (layout != kNhwc && Validate(desc).ok()) return desc;
  const int channels = draw(0, 7) == 0 ? draw(6, 70) : draw(1, 5);
  desc = ResizeOf(mode, type, kNhwc, draw(1, 2), channels, from, to);
  if (draw(0, 3) == 0) desc.input.pixel_stride = channels + draw(0, 9);
  if (draw(0, 3) == 0) desc.output.pixel_stride = channels + draw(0, 9);
  return desc;
}

TEST(ResizeReference, MatchesWorkedExamples) {
  const auto expect = [](ResizeMode mode, const std::vector<float>& row,
                         const std::vector<float>& expected) {
    std::vector<float> output(expected.size());
    reference::Resize(
        ResizeOf(mode, kF32, kNhwc, 1, 1, {1, std::ssize(row)}, {1, std::ssize(output)}),
        row.data(), output.data());
    EXPECT_THAT(output, testing::Pointwise(testing::FloatNear(1e-3f), expected)) << ToString(mode);
  };
  expect(kNearest, {1, 2, 3, 4, 5}, {1, 2, 4});
  expect(kLinear, {0, 8}, {0, 2, 6, 8});
  expect(kArea, {3, 6, 12}, {4, 10});
  expect(kArea, {2, 8}, {2, 5, 8});
  expect(kCubic, {0, 0, 32, 0, 0, 0}, {-3, 19, 0});
  expect(kLanczos4, {0, 0, 0, 0, 100, 0, 0, 0, 0, 0}, {-1.263f, -16.601f, 61.888f, 5.976f, 0});
}

TEST_P(ResizeTest, PassesTheMatrices) {
  Random random(1);
  for (const auto matrix : {ResizeImageMatrix, ResizePlanarMatrix, ResizeBlockedMatrix}) {
    for (const ResizeDesc& desc : matrix()) {
      ASSERT_TRUE(EqualsReference(desc, isa(), context(), random));
    }
  }
}

TEST(ResizeMatrices, HaveEveryCase) {
  EXPECT_EQ(ResizeImageMatrix().size(), 2 * 22);
  EXPECT_EQ(ResizePlanarMatrix().size(), 2 * 8200);
  EXPECT_EQ(ResizeBlockedMatrix().size(), 2 * 8192);
}

TEST_P(ResizeTest, ReplaysOnOtherBuffers) {
  Random random(2);
  for (const ResizeDesc& desc : ResizeImageMatrix()) {
    const cpu::Resize recorded = Must(cpu::Resize::Create(desc, isa()));
    const ResizeCase a(desc, random);
    const TestTensor input_b(a.input);
    const TestTensor output_b(a.output);
    const ResizeCase new_values(desc, random);
    Must(recorded.Run(context(), a.input.data(), a.output.data()));
    ASSERT_TRUE(a.Accepts(a.output));
    Must(recorded.Run(context(), input_b.data(), output_b.data()));
    ASSERT_TRUE(Matches(output_b, a.output));
    std::memcpy(input_b.data(), new_values.input.data(), ByteSize(desc.input));
    Must(recorded.Run(context(), input_b.data(), output_b.data()));
    ASSERT_TRUE(new_values.Accepts(output_b));
  }
}

TEST_P(ResizeTest, EqualsReferenceAtRandomShapes) {
  EXPECT_TRUE(rc::check([&] {
    Random random(*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint32_t>()));
    for (int round = 0; round < 8; ++round) {
      const auto verdict = EqualsReference(RandomResize(random), isa(), context(), random);
      if (!verdict) RC_FAIL(verdict.message());
    }
  }));
}

TEST_P(ResizeTest, KeepsFlatBytesExact) {
  for (const ResizeMode mode : {kLinear, kArea, kCubic, kLanczos4}) {
    for (const Extent to : {Extent{1, 1}, Extent{13, 97}, Extent{41, 3001}}) {
      const ResizeDesc desc = ResizeOf(mode, kU8, kNhwc, 1, 1, {37, 2999}, to);
      const std::vector<uint8_t> input(ByteSize(desc.input), 254);
      std::vector<uint8_t> output(ByteSize(desc.output));
      Must(Must(cpu::Resize::Create(desc, isa())).Run(context(), input.data(), output.data()));
      ASSERT_THAT(output, testing::Each(254)) << ToString(mode) << ToString(to);
    }
  }
}

TEST_P(ResizeTest, SpreadsNanOnlyToOutputsThatWeighIt) {
  // Holes in a depth map: the first of three channels, at every pixel.
  for (const Extent to : {Extent{3, 13}, Extent{11, 77}}) {
    const ResizeDesc desc = ResizeOf(kLinear, kF32, kNhwc, 1, 3, {7, 40}, to);
    std::vector<float> input(ElementCount(desc.input.shape), 1);
    for (size_t i = 0; i < input.size(); i += 3) input[i] = NAN;
    std::vector<float> output(ElementCount(desc.output.shape));
    Must(Must(cpu::Resize::Create(desc, isa())).Run(context(), input.data(), output.data()));
    for (size_t i = 0; i < output.size(); ++i) ASSERT_EQ(std::isnan(output[i]), i % 3 == 0) << i;
  }
}

TEST(ResizeValidation, NamesWhatIsWrong) {
  const auto with = [](Layout layout, void (*change)(ResizeDesc&)) {
    ResizeDesc desc = ResizeOf(kLinear, kF32, layout, 2, 8, {3, 4}, {5, 6});
    change(desc);
    return Validate(desc);
  };
  EXPECT_TRUE(Refused(with(kNhwc, [](auto& d) { d.input = {}; }), "input: the tensor is missing"));
  EXPECT_TRUE(
      Refused(with(kNhwc, [](auto& d) { d.output = {}; }), "output: the tensor is missing"));
  EXPECT_TRUE(Refused(with(kNhwc, [](auto& d) { d.output.shape[2] = 0; }), "zero extent"));
  EXPECT_TRUE(Refused(with(kNhwc, [](auto& d) { d.input.type = kS16; }), "input: type is S16"));
  EXPECT_TRUE(Refused(with(kNhwc, [](auto& d) { d.output.type = kU8; }), "output: type is U8"));
  EXPECT_TRUE(Refused(with(kNhwc, [](auto& d) { d.output.shape[0] = 1; }), "shape is [1,8,5,6]"));
  EXPECT_TRUE(Refused(with(kNhwc, [](auto& d) { d.output.shape[1] = 3; }), "shape is [2,3,5,6]"));
  EXPECT_TRUE(Refused(with(kNhwc, [](auto& d) { d.output.layout = kNchw; }), "layout is NCHW"));
  EXPECT_TRUE(Refused(with(kNchw, [](auto& d) { d.input.shape.pop_back(); }), "rank 4"));
  EXPECT_TRUE(Refused(with(kNchw, [](auto& d) { d.mode = kArea; }), "mode is area"));
  EXPECT_TRUE(Refused(with(kNchw, [](auto& d) { d.mode = kLanczos4; }), "mode is lanczos4"));
  EXPECT_TRUE(with(kNchw, [](auto& d) { d.mode = kCubic; }).ok());
  for (const Layout blocked : {kNchw44, kNchw88}) {
    EXPECT_TRUE(Refused(with(blocked, [](auto& d) { d.mode = kArea; }), "mode is area"));
    EXPECT_TRUE(Refused(with(blocked, [](auto& d) { d.mode = kCubic; }), "mode is cubic"));
    EXPECT_TRUE(Refused(with(blocked, [](auto& d) { d.mode = kLanczos4; }), "mode is lanczos4"));
    EXPECT_TRUE(Refused(with(blocked, [](auto& d) { d.input.shape.pop_back(); }), "input: shape"));
    EXPECT_TRUE(Refused(with(blocked, [](auto& d) { d.output.shape[4] = 2; }), "output: shape"));
  }

  cpu::Context context;
  float pixel = 0;
  const cpu::Resize resize =
      Must(cpu::Resize::Create(ResizeOf(kLinear, kF32, kNhwc, 1, 1, {}, {})));
  EXPECT_TRUE(Refused(resize.Run(context, nullptr, &pixel), "input: the address is null"));
  EXPECT_TRUE(Refused(resize.Run(context, &pixel, nullptr), "output: the address is null"));
}

}  // namespace
}  // namespace spotter::test
