#include "kernels/cpu/letterbox.h"

#include <array>
#include <cmath>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "kernels/reference/letterbox.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {
namespace {

SPOTTER_ISA_SUITE(LetterboxTest);

LetterboxDesc RandomLetterbox(Random& random) {
  const auto draw = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const auto extent = [&] { return Extent{draw(1, 1 << draw(0, 7)), draw(1, 1 << draw(0, 8))}; };
  PixelLayout source = {.size = extent(), .pixel_stride = draw(1, 4), .reduction = 1 << draw(0, 2)};
  source.row_stride = source.stored().width * source.pixel_stride + draw(0, 9);
  for (int32_t& offset : source.rgb) offset = draw(0, source.pixel_stride - 1);
  Placement placement = {.picture = extent(), .top = draw(0, 3), .left = draw(0, 20)};
  placement.canvas = {placement.top + placement.picture.height + draw(0, 3),
                      placement.left + placement.picture.width + draw(0, 20)};
  return {source,
          {draw(0, 1) == 1, draw(0, 1) == 1, draw(0, 1) == 1},
          placement,
          {draw(0, 1) == 1, {10, 50, 90}, {1, -1, 1}, 7}};
}

TEST_P(LetterboxTest, MatchesAWorkedExample) {
  // Two pixels side by side become one, below a row of padding.
  const uint8_t source[] = {10, 20, 30, 20, 40, 60};
  const LetterboxDesc desc = {
      .source = {.size = {1, 2}, .row_stride = 6},
      .placement = {.canvas = {2, 1}, .picture = {1, 1}, .top = 1},
      .normalization = {.bgr = true, .mean = {5, 0, 100}, .scale = {0.5f, 1, 2}, .pad = 100}};
  std::array<float, 6> canvas{};
  Must(Must(cpu::Letterbox::Create(desc, isa())).Run(context(), source, canvas.data()));
  EXPECT_THAT(canvas, testing::ElementsAre(47.5f, 100, 0, 20, 30, -170));
}

TEST_P(LetterboxTest, KeepsThePlaceOfAReducedPicture) {
  // 9 columns at a quarter: the third stored pixel is centred at 10, past the picture's end.
  const uint8_t source[] = {20, 60, 100};
  const LetterboxDesc desc = {.source = {{1, 9}, 3, 1, {0, 0, 0}, 4}, .placement = {}};
  std::array<float, 3> canvas{};
  Must(Must(cpu::Letterbox::Create(desc, isa())).Run(context(), source, canvas.data()));
  EXPECT_THAT(canvas, testing::Each(45));
}

TEST_P(LetterboxTest, IsWithinAGreyLevelOfTheReference) {
  EXPECT_TRUE(rc::check([&] {
    Random random(*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint32_t>()));
    for (int round = 0; round < 5; ++round) {
      const LetterboxDesc desc = RandomLetterbox(random);
      const auto [height, width] = desc.source.stored();
      TestTensor source(
          {DataType::kU8,
           {(height - 1) * desc.source.row_stride + width * desc.source.pixel_stride}});
      source.FillUniform(random, 0, 255);
      const TestTensor canvas(
          {DataType::kF32, {desc.placement.canvas.height, desc.placement.canvas.width, 3}});
      const TestTensor expected(canvas.desc());
      reference::Letterbox(desc, source.data<uint8_t>(), expected.data<float>());
      Must(Must(cpu::Letterbox::Create(desc, isa()))
               .Run(context(), source.data<uint8_t>(), canvas.data<float>()));
      const testing::AssertionResult verdict = Matches(canvas, expected, {.abs = 1});
      if (!verdict) RC_FAIL(verdict.message());
    }
  }));
}

TEST(LetterboxValidation, NamesWhatIsWrong) {
  const auto with = [](void (*change)(LetterboxDesc&)) {
    LetterboxDesc desc = {.source = {{4, 5}, 15}, .placement = {{8, 8}, {4, 6}, 4, 2}};
    change(desc);
    return Validate(desc);
  };
  EXPECT_TRUE(with([](auto&) {}).ok());
  EXPECT_TRUE(Refused(with([](auto& d) { d.source.size.width = 0; }), "source: size"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.source.row_stride = 14; }), "row_stride is 14"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.source.pixel_stride = 2; }), "rgb is 0,1,2"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.source.reduction = 0; }), "reduction is 0"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.placement.picture.height = 0; }), "picture"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.placement.top = 5; }), "(5,2) does not fit"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.placement.left = -1; }), "(4,-1) does not fit"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.normalization.scale[2] = NAN; }), "finite"));
}

}  // namespace
}  // namespace spotter::test
