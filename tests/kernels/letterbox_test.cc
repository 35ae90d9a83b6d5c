#include "kernels/cpu/letterbox.h"

#include <array>
#include <cmath>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "kernels/reference/letterbox.h"
#include "tests/support/drawn_cases.h"
#include "tests/support/on_each_isa.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {
namespace {

SPOTTER_ISA_SUITE(LetterboxTest);

bool AgreesWithReference(Source (*random_source)(Random&), double levels, cpu::Isa isa,
                         cpu::Context& context) {
  return rc::check([&] {
    Random random(*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint32_t>()));
    for (int round = 0; round < 5; ++round) {
      const Source shape = random_source(random);
      const LetterboxDesc desc = RandomLetterbox(random, shape.layout);
      TestTensor source({DataType::kU8, {shape.bytes}});
      source.FillUniform(random, 0, 255);
      const TestTensor canvas(
          {DataType::kF32, {desc.placement.canvas.height, desc.placement.canvas.width, 3}});
      const TestTensor expected(canvas.desc());
      reference::Letterbox(desc, source.data<uint8_t>(), expected.data<float>());
      Must(Must(cpu::Letterbox::Create(desc, isa))
               .Run(context, source.data<uint8_t>(), canvas.data<float>()));
      const testing::AssertionResult verdict = Matches(canvas, expected, {.abs = levels});
      if (!verdict) RC_FAIL(verdict.message());
    }
  });
}

TEST_P(LetterboxTest, MatchesAWorkedExample) {
  // Two pixels side by side become one, below a row of padding.
  const uint8_t source[] = {10, 20, 30, 20, 40, 60};
  const LetterboxDesc desc = {
      .source = PixelLayout{.size = {1, 2}, .row_stride = 6},
      .placement = {.canvas = {2, 1}, .picture = {1, 1}, .top = 1},
      .normalization = {.bgr = true, .mean = {5, 0, 100}, .scale = {0.5f, 1, 2}, .pad = 100}};
  std::array<float, 6> canvas{};
  Must(Must(cpu::Letterbox::Create(desc, isa())).Run(context(), source, canvas.data()));
  EXPECT_THAT(canvas, testing::ElementsAre(47.5f, 100, 0, 20, 30, -170));
}

TEST_P(LetterboxTest, KeepsThePlaceOfAReducedPicture) {
  // 9 columns at a quarter: the third stored pixel is centred at 10, past the picture's end.
  const uint8_t source[] = {20, 60, 100};
  const LetterboxDesc desc = {.source = PixelLayout{{1, 9}, 3, 1, {0, 0, 0}, 4}, .placement = {}};
  std::array<float, 3> canvas{};
  Must(Must(cpu::Letterbox::Create(desc, isa())).Run(context(), source, canvas.data()));
  EXPECT_THAT(canvas, testing::Each(45));
}

TEST_P(LetterboxTest, IsWithinAGreyLevelOfTheReference) {
  EXPECT_TRUE(AgreesWithReference(RandomRgb, 1, isa(), context()));
}

TEST_P(LetterboxTest, DiffersFromTheReferenceOnYuvOnlyByRounding) {
  // Half a level each of Y (weighed 1.17), of U (up to 2.12) and of the result.
  EXPECT_TRUE(AgreesWithReference(RandomYuv, 2.2, isa(), context()));
}

TEST_P(LetterboxTest, ConvertsEachEncoding) {
  using enum YuvEncoding;
  // What each standard's equations make of red 200, green 100 and blue 50.
  const std::pair<YuvEncoding, std::array<uint8_t, 3>> cases[] = {{kBt601Limited, {123, 91, 175}},
                                                                  {kBt601Full, {124, 86, 182}},
                                                                  {kBt709Limited, {117, 96, 174}},
                                                                  {kBt709Full, {118, 92, 180}}};
  for (const auto& [encoding, yuv] : cases) {
    const LetterboxDesc desc = {YuvLayout{{1, 1}, {{{0, 1}, {1, 1}, {2, 1}}}, encoding}};
    std::array<float, 3> canvas{};
    Must(Must(cpu::Letterbox::Create(desc, isa())).Run(context(), yuv.data(), canvas.data()));
    EXPECT_THAT(canvas, testing::Pointwise(testing::FloatNear(1), {200.0f, 100.0f, 50.0f}));
  }
}

TEST(LetterboxValidation, NamesWhatIsWrong) {
  const auto with = [](void (*change)(LetterboxDesc&)) {
    LetterboxDesc desc = {.source = PixelLayout{{4, 5}, 15}, .placement = {{8, 8}, {4, 6}, 4, 2}};
    change(desc);
    return Validate(desc);
  };
  EXPECT_TRUE(with([](auto&) {}).ok());
  EXPECT_TRUE(Refused(with([](auto& d) { std::get<PixelLayout>(d.source).size.width = 0; }),
                      "source: size"));
  EXPECT_TRUE(Refused(with([](auto& d) { std::get<PixelLayout>(d.source).row_stride = 14; }),
                      "row_stride is 14"));
  EXPECT_TRUE(Refused(with([](auto& d) { std::get<PixelLayout>(d.source).pixel_stride = 2; }),
                      "rgb is 0,1,2"));
  EXPECT_TRUE(Refused(with([](auto& d) { std::get<PixelLayout>(d.source).reduction = 0; }),
                      "reduction is 0"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.placement.picture.height = 0; }), "picture"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.placement.top = 5; }), "(5,2) does not fit"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.placement.left = -1; }), "(4,-1) does not fit"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.crop = Rect{1, 0, {4, 5}}; }), "not fit a source"));
  EXPECT_TRUE(Refused(with([](auto& d) { d.normalization.scale[2] = NAN; }), "finite"));
}

TEST(LetterboxValidation, NamesTheWrongPlane) {
  const auto with = [](const SamplePlane& v, YuvEncoding encoding = YuvEncoding::kBt709Full) {
    return Validate(LetterboxDesc{YuvLayout{{4, 5}, {{{0, 5}, {20, 5}, v}}, encoding}});
  };
  EXPECT_TRUE(with({40, 5, 2, {2, 2}}).ok());
  EXPECT_TRUE(Refused(with({40, 4, 2, {2, 2}}), "V: row_stride is 4"));
  EXPECT_TRUE(Refused(with({-1, 5}), "V: offset is -1"));
  EXPECT_TRUE(Refused(with({40, 5, 0}), "V: sample_stride is 0"));
  EXPECT_TRUE(Refused(with({40, 5, 1, {1, 0}}), "V: reduction is 0"));
  EXPECT_TRUE(Refused(with({40, 5}, static_cast<YuvEncoding>(4)), "encoding is 4"));
}

}  // namespace
}  // namespace spotter::test
