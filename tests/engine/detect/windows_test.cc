// Where boxes land: in pictures of any shape, in regions, and in tiles.

#include <cmath>
#include <numeric>
#include <set>

#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>
#include <onnx/defs/parser.h>

#include "engine/detect/canvas.h"
#include "engine/detect/seams.h"
#include "engine/detect/tiles.h"
#include "tests/engine/detect/fake_model.h"
#include "tests/support/generators.h"
#include "tests/support/test_data.h"

namespace spotter::test {
namespace {

constexpr int64_t kInputSide = 64;

// A real network, whose one box surrounds all that is bright on its canvas.
std::unique_ptr<Detector> BrightnessFinder(const std::string& fit) {
  std::vector<int> rising(kInputSide);
  std::ranges::iota(rising, 1);
  const std::string text = absl::Substitute(
      R"(<ir_version: 8, opset_import: ["" : 13]>
      finder (float[1,3,$0,$0] images) => (float[1,1,6] boxes) {
        rising = Constant<value = float[$0] {$1}>()
        falling = Constant<value = float[$0] {$2}>()
        side = Constant<value = float[1,1,1] {$0}>()
        zero = Constant<value = float[1,1,1] {0}>()
        grey = ReduceMean<axes = [1], keepdims = 0>(images)
        bright = Round(grey)
        columns = ReduceMax<axes = [1]>(bright)
        across = Transpose<perm = [0, 2, 1]>(bright)
        rows = ReduceMax<axes = [1]>(across)
        both = Concat<axis = 1>(columns, rows)
        ends = Mul(both, rising)
        starts = Mul(both, falling)
        far = ReduceMax<axes = [2], keepdims = 0>(ends)
        gap = ReduceMax<axes = [2], keepdims = 0>(starts)
        near = Sub(side, gap)
        far3 = Add(zero, far)
        score = ReduceMax<axes = [2]>(columns)
        boxes = Concat<axis = 2>(near, far3, score, zero)
      })",
      kInputSide, absl::StrJoin(rising, ","), absl::StrJoin(rising.rbegin(), rising.rend(), ","));
  onnx::ModelProto model;
  const auto parsed = onnx::OnnxParser::Parse(model, text.c_str());
  if (!parsed.IsOK()) throw std::runtime_error(parsed.ErrorMessage());
  const TemporaryFolder folder;
  WriteBytes(folder.path() / "finder.yaml",
             absl::StrCat("{family: yolov10, labels: [bright], padding: 0, fit: ", fit, "}"));
  return Must(Detector::Load(
      {.model_bytes = model.SerializeAsString(), .config = folder.path() / "finder.yaml"}));
}

// A black frame with a white rectangle. Its chroma is for NV12.
absl::StatusOr<DetectResult> FindIn(const Detector& detector, Extent size, const Rect& white,
                                    const DetectOptions& options = {},
                                    PixelFormat format = PixelFormat::kGray) {
  std::vector<uint8_t> data(size.height * size.width, 0);
  for (int64_t y = white.top; y < white.top + white.size.height; ++y)
    std::fill_n(&data[y * size.width + white.left], white.size.width, 255);
  if (format == PixelFormat::kNv12)
    data.resize(data.size() + CeilDiv(size.height, 2) * RoundUp(size.width, 2), 128);
  Detector::Workspace workspace;
  return detector.Detect(
      RawPicture{format, size.width, size.height, data, {}, YuvEncoding::kBt601Full}, options,
      workspace);
}

std::vector<float> Corners(const std::vector<Detection>& detections) {
  std::vector<float> values;
  for (const Detection& found : detections)
    values.insert(values.end(),
                  {found.box.x_min, found.box.y_min, found.box.x_max, found.box.y_max});
  return values;
}

// Each edge is within a pixel of the canvas, on which `window` lay, and half a one of the picture.
testing::AssertionResult IsJust(const DetectResult& result, const Rect& white, Extent window) {
  if (result.detections.size() != 1)
    return testing::AssertionFailure()
           << "found " << absl::StrJoin(Corners(result.detections), " ");
  const Box& box = result.detections[0].box;
  const Box expected = BoxOf(white);
  const float error =
      std::max({std::abs(box.x_min - expected.x_min), std::abs(box.y_min - expected.y_min),
                std::abs(box.x_max - expected.x_max), std::abs(box.y_max - expected.y_max)});
  if (error <= 0.5 + static_cast<double>(std::max(window.height, window.width)) / kInputSide)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "an edge is off by " << error;
}

// Each side is at least `least`.
Rect DrawInside(const Rect& outer, Extent least) {
  const Extent size = {Draw(least.height, outer.size.height), Draw(least.width, outer.size.width)};
  return {outer.top + Draw(0, outer.size.height - size.height),
          outer.left + Draw(0, outer.size.width - size.width), size};
}

TEST(Boxes, AreInSourcePixelsWhateverTheShape) {
  const std::pair<Extent, Rect> cases[] = {
      {{1, 1}, {0, 0, {1, 1}}},
      {{10, 8000}, {0, 3000, {10, 2000}}},
      {{8000, 10}, {5000, 0, {1500, 10}}},
      {{1920, 1080}, {700, 100, {600, 500}}},
      {{1080, 1920}, {100, 700, {500, 600}}},
      // An odd count of rows or columns is padding. At this size, one of them too many shows.
      {{33, 64}, {5, 9, {20, 30}}},
      {{64, 31}, {9, 5, {30, 20}}}};
  for (const char* fit : {"corner", "centred", "stretched", "unpadded"}) {
    const auto detector = BrightnessFinder(fit);
    for (const auto& [size, white] : cases) {
      const DetectResult result = Must(FindIn(*detector, size, white));
      const bool unscaled = std::max(size.height, size.width) <= kInputSide;
      EXPECT_TRUE(IsJust(result, white, unscaled ? Extent{0, 0} : size)) << fit << ToString(size);
      EXPECT_EQ((Extent{result.height, result.width}), size);
    }
  }
}

TEST(Regions, GiveBoxesInPixelsOfTheWholePicture) {
  const auto detector = BrightnessFinder("centred");
  EXPECT_TRUE(rc::check([&] {
    const Extent size = DrawExtent(200, 400);
    const Rect region = DrawInside({.size = size}, {40, 40});
    const Rect white = DrawInside(region, {30, 30});
    const PixelFormat format = *rc::gen::element(PixelFormat::kGray, PixelFormat::kNv12);
    SPOTTER_RC_EXPECT(IsJust(Must(FindIn(*detector, size, white, {.region = region}, format)),
                             white, region.size));
  }));
}

TEST(Regions, HideTheRestAndAreClippedToThePicture) {
  const auto detector = BrightnessFinder("centred");
  const auto find = [&](const Rect& region) {
    return FindIn(*detector, {100, 200}, {40, 120, {60, 80}}, {.region = region});
  };
  EXPECT_THAT(Must(find({0, 0, {100, 120}})).detections, testing::IsEmpty());
  EXPECT_TRUE(IsJust(Must(find({50, 150, {UINT32_MAX, 999}})), {50, 150, {50, 50}}, {0, 0}));
  EXPECT_TRUE(Refused(find({0, 200, {5, 5}}), "x 200, y 0, outside the picture of 200x100"));
  EXPECT_TRUE(Refused(find({-1, 0, {5, 5}}), "outside"));
  EXPECT_TRUE(Refused(find({0, 0, {0, 5}}), "5x0, but must not be empty"));
}

TEST(Regions, NeedThePictureAtTheScaleOfTheSmallest) {
  const Preprocessing how = {.size = {400, 400}};
  const Extent size = {2000, 4000};
  const Rect all = {.size = size};
  EXPECT_EQ(SizeNeeded(size, std::vector{all}, how), (Extent{200, 400}));
  EXPECT_EQ(SizeNeeded(size, std::vector{all, {7, 9, {800, 800}}}, how), (Extent{1000, 2000}));
}

TEST(Tiles, CoverTheRegionWithTheOverlapAndNoneToSpare) {
  EXPECT_TRUE(rc::check([] {
    const Rect region = DrawInside({.size = {700, 700}}, {1, 1});
    const Extent tile = DrawExtent(100, 300);
    const float overlap = static_cast<float>(Draw(5, 50)) / 100;
    const std::vector<Rect> windows =
        Must(WindowsOf({700, 700}, tile, {.region = region, .tiling = Tiling{.overlap = overlap}}));
    RC_ASSERT(windows[0] == region);
    const bool fits = region.size.height <= tile.height && region.size.width <= tile.width;
    RC_ASSERT((windows.size() == 1) == fits);
    size_t grid = 1;
    for (const auto& [start, side] :
         {std::pair(&Rect::top, &Extent::height), {&Rect::left, &Extent::width}}) {
      const int64_t length = std::min(tile.*side, region.size.*side);
      const int64_t step = length - std::lround(overlap * length);
      std::set<int64_t> starts;
      for (const Rect& window : std::span(windows).subspan(fits ? 0 : 1)) {
        RC_ASSERT((window.size.*side) == length);
        starts.insert(window.*start - region.*start);
      }
      RC_ASSERT(*starts.begin() == 0 && *starts.rbegin() + length == region.size.*side);
      RC_ASSERT(std::ranges::adjacent_find(
                    starts, [&](int64_t a, int64_t b) { return b - a > step; }) == starts.end());
      RC_ASSERT(starts.size() == 1 || (std::ssize(starts) - 2) * step < *starts.rbegin());
      grid *= starts.size();
    }
    RC_ASSERT(fits || windows.size() == 1 + grid);
  }));
}

TEST(Tiles, KeepToTheirLimits) {
  const auto tiles = [](int64_t width, const Tiling& tiling) {
    return WindowsOf({100, width}, {100, 100}, {.tiling = tiling});
  };
  EXPECT_EQ(Must(tiles(20 + 80 * kMaxTiles, {})).size(), 1 + kMaxTiles);
  EXPECT_TRUE(Refused(tiles(21 + 80 * kMaxTiles, {}), "257 tiles of 100x100"));
  EXPECT_TRUE(Refused(tiles(500, {.height = 31}), "side is 31"));
  for (const float overlap : {0.0f, 0.51f, NAN})
    EXPECT_TRUE(Refused(tiles(500, {.overlap = overlap}), "overlap is"));
}

TEST(Tiles, ShowAnObjectOfAnySizeOnceAndWhole) {
  const auto detector = BrightnessFinder("centred");
  EXPECT_TRUE(rc::check([&] {
    const Extent size = DrawExtent(150, 260);
    const Rect region = DrawInside({.size = size}, {140, 140});
    const Rect near = Draw(0, 1) == 1 ? region : DrawInside(region, {20, 20});
    const Rect white = DrawInside(near, {20, 20});
    // A sliver in a tile's very corner would pass for a box in fractions.
    const auto result = FindIn(*detector, size, white, {.region = region, .tiling = Tiling{}});
    RC_PRE(!Refused(result, "fractions"));
    SPOTTER_RC_EXPECT(IsJust(Must(result), white, region.size));
  }));
}

TEST(Tiles, BuildNoSecondBoxFromSliversThatEachMissTheFirst) {
  const Rect white = {63, 82, {23, 32}};
  const Extent size = {141, 176};
  EXPECT_TRUE(IsJust(Must(FindIn(*BrightnessFinder("centred"), size, white, {.tiling = Tiling{}})),
                     white, size));
}

TEST(Tiles, FindWhatIsTooSmallForTheWholePicture) {
  const auto detector = BrightnessFinder("centred");
  const Rect speck = {310, 410, {3, 3}};
  EXPECT_THAT(Must(FindIn(*detector, {640, 640}, speck)).detections, testing::IsEmpty());
  EXPECT_TRUE(
      IsJust(Must(FindIn(*detector, {640, 640}, speck, {.tiling = Tiling{}})), speck, {0, 0}));
}

TEST(Tiles, StopWhenTheyAreNoLongerWanted) {
  const auto detector = BrightnessFinder("centred");
  int calls = 0;
  int wanted = 99;
  const DetectOptions options = {.tiling = Tiling{}, .check_wanted = [&] {
                                   return ++calls > wanted ? absl::CancelledError("gone")
                                                           : absl::OkStatus();
                                 }};
  EXPECT_TRUE(FindIn(*detector, {100, 100}, {9, 9, {9, 9}}, options).ok());
  EXPECT_EQ(std::exchange(calls, 0), 4);
  wanted = 1;
  EXPECT_EQ(FindIn(*detector, {100, 100}, {9, 9, {9, 9}}, options).status(),
            absl::CancelledError("gone"));
  EXPECT_EQ(calls, 2);
}

TEST(Seams, JoinThePiecesOfEachObjectInAnyOrderOfScores) {
  EXPECT_TRUE(rc::check([] {
    const Rect all = {.size = {500, 500}};
    std::vector<Pass> passes;
    for (const Rect& window : Must(WindowsOf(all.size, DrawExtent(100, 300), {.tiling = Tiling{}})))
      passes.push_back({window});
    // Each has a class of its own, and the pass over the whole picture misses them all.
    std::vector<Detection> objects(4);
    for (int id = 0; id < 4; ++id) objects[id] = {BoxOf(DrawInside(all, {25, 25})), 1, id};
    for (Pass& pass : std::span(passes).subspan(1)) {
      const Box window = BoxOf(pass.window);
      for (const Detection& object : objects) {
        const Box piece = {
            std::max(object.box.x_min, window.x_min), std::max(object.box.y_min, window.y_min),
            std::min(object.box.x_max, window.x_max), std::min(object.box.y_max, window.y_max)};
        if (piece.x_min < piece.x_max && piece.y_min < piece.y_max)
          pass.found.push_back({piece, static_cast<float>(Draw(1, 99)), object.class_id});
      }
      std::ranges::sort(pass.found, std::greater(), &Detection::score);
    }
    std::vector<Detection> joined = JoinAtSeams(passes, Rivals::kSameClass);
    std::ranges::sort(joined, {}, &Detection::class_id);
    RC_ASSERT(Corners(joined) == Corners(objects));
  }));
}

// Two tiles, which share the columns from 80 to 100.
std::vector<Detection> Joined(std::vector<Detection> whole, std::vector<Detection> left,
                              std::vector<Detection> right, Rivals rivals = Rivals::kSameClass) {
  const Pass passes[] = {{{0, 0, {100, 180}}, std::move(whole)},
                         {{0, 0, {100, 100}}, std::move(left)},
                         {{0, 80, {100, 100}}, std::move(right)}};
  return JoinAtSeams(passes, rivals);
}

TEST(Seams, LeaveNoHalfBoxAndKeepNeighboursApart) {
  const Detection half = {{40, 10, 99.5f, 50}, 0.9f};
  EXPECT_THAT(Joined({}, {half}, {}), testing::IsEmpty());
  const std::vector<Detection> completed = Joined({{{41, 11, 150, 51}, 0.3f}}, {half}, {});
  EXPECT_THAT(Corners(completed), Are({41, 11, 150, 51}));
  EXPECT_EQ(completed.at(0).score, 0.9f);
  // One that only comes near the seam may be a half, or all there is.
  const Detection near = {{40, 10, 98, 50}, 0.9f};
  EXPECT_THAT(Corners(Joined({}, {near}, {})), Are({40, 10, 98, 50}));
  EXPECT_THAT(Corners(Joined({}, {near}, {{{80, 10, 150, 50}, 0.5f}})), Are({40, 10, 150, 50}));

  EXPECT_THAT(Corners(Joined({}, {half, {{60, 55, 100, 90}, 0.6f}},
                             {{{80, 55, 120, 90}, 0.8f}, {{80, 10, 150, 50}, 0.7f}})),
              Are({40, 10, 150, 50, 60, 55, 120, 90}));
  // The edges of the picture cut nothing.
  EXPECT_THAT(Corners(Joined({}, {{{0, 0, 30, 100}, 0.5f}}, {})), Are({0, 0, 30, 100}));
}

TEST(Seams, JoinOtherClassesOnlyIfBlindAndTakeEachLandmarkFromItsBestView) {
  const Detection left = {{40, 10, 100, 50}, 0.9f, 0, {{50, 20, 0.9f}, {99, 20, 0.1f}}};
  const Detection right = {{80, 10, 150, 50}, 0.8f, 1, {{81, 20, 0.2f}, {140, 20, 0.8f}}};
  EXPECT_THAT(Joined({}, {left}, {right}), testing::IsEmpty());
  const Detection joined = Joined({}, {left}, {right}, Rivals::kAnyClass).at(0);
  EXPECT_EQ(joined.class_id, 0);
  EXPECT_EQ(joined.landmarks.at(0).x, 50);
  EXPECT_EQ(joined.landmarks.at(1).x, 140);
}

// Two boxes that overlap, a cat of 0.6 and a dog of 0.2, each with one key point.
std::unique_ptr<Detector> CatAndDog() {
  FakeOutput output("output0", {1, 9, kCells});
  output.Column(0, {32, 32, 20, 20, 0.6f, 0, 30, 31, 0.5f})
      .Column(1, {33, 32, 20, 20, 0, 0.2f, 30, 31, 0.5f});
  return Must(FakeModel{{output}, {{"kpt_shape", "[1, 3]"}, {"task", "pose"}}}.Load(
      "{family: yolov8, boxes: centre_pixels, labels: [cat, dog]}"));
}

TEST(Regions, MoveLandmarksToo) {
  EXPECT_THAT(Found(*CatAndDog(), 128, {.region = Rect{7, 11, {32, 32}}}),
              Are({22, 18, 32, 28, 0.6f, 0, 26, 22.5f, 0.5f}));
}

TEST(LabelThresholds, ReplaceTheGeneralOneBeforeNms) {
  const auto detector = CatAndDog();
  const auto scores = [&](const DetectOptions& options) {
    const std::vector<float> values = Found(*detector, 128, options);
    std::vector<float> picked;
    for (size_t i = 4; i < values.size(); i += 9) picked.push_back(values[i]);
    return picked;
  };
  EXPECT_THAT(scores({}), Are({0.6f}));
  EXPECT_THAT(scores({.label_min_scores = {{"dog", 0.2f}}}), Are({0.6f, 0.2f}));
  EXPECT_THAT(scores({.labels = {"cat"}, .label_min_scores = {{"dog", 0.1f}}}), Are({0.6f}));
  EXPECT_THAT(scores({.min_score = 0.1f, .label_min_scores = {{"cat", 0.7f}}}), Are({0.2f}));
  EXPECT_THAT(scores({.min_score = 0.1f, .class_blind_nms = true}), Are({0.6f}));
  // A box that fails its threshold suppresses nothing.
  EXPECT_THAT(scores({.label_min_scores = {{"cat", 0.7f}, {"dog", 0.1f}}, .class_blind_nms = true}),
              Are({0.2f}));
}

}  // namespace
}  // namespace spotter::test
