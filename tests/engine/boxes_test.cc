#include <algorithm>

#include <gtest/gtest.h>

#include "engine/detect/canvas.h"
#include "engine/detect/head.h"
#include "engine/detect/nms.h"
#include "tests/support/generators.h"

namespace spotter::test {
namespace {

TEST(Overlap, IsTheSharedPartOfTheUnion) {
  EXPECT_FLOAT_EQ(IntersectionOverUnion({0, 0, 4, 2}, {1, 1, 5, 3}), 3.0f / 13);
  EXPECT_EQ(IntersectionOverUnion({0, 0, 1, 1}, {2, 2, 3, 3}), 0);
  EXPECT_EQ(IntersectionOverUnion({1, 1, 1, 1}, {1, 1, 1, 1}), 0);
}

TEST(SuppressOverlaps, KeepsExactlyTheBoxesThatNoStrongerKeptOneCovers) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Detection> all;
    for (int64_t i = Draw(0, 40); i > 0; --i) {
      const auto x = static_cast<float>(Draw(0, 10));
      const auto y = static_cast<float>(Draw(0, 10));
      // The scores differ, and so name the boxes.
      all.push_back({{x, y, x + Draw(1, 12), y + Draw(1, 12)},
                     static_cast<float>(100 * Draw(0, 9) + i),
                     static_cast<int>(Draw(0, 2))});
    }
    const float limit = static_cast<float>(Draw(0, 10)) / 10;
    std::vector<Detection> kept = all;
    SuppressOverlaps(kept, limit, INT64_MAX);
    RC_ASSERT(std::ranges::is_sorted(kept, std::greater(), &Detection::score));
    for (const Detection& box : all) {
      const bool covered = std::ranges::any_of(kept, [&](const Detection& other) {
        return other.score > box.score && other.class_id == box.class_id &&
               IntersectionOverUnion(other.box, box.box) > limit;
      });
      RC_ASSERT(std::ranges::count(kept, box.score, &Detection::score) == (covered ? 0 : 1));
    }

    SuppressOverlaps(all, limit, 3);
    kept.resize(std::min<size_t>(kept.size(), 3));
    RC_ASSERT(std::ranges::equal(all, kept, {}, &Detection::score, &Detection::score));
  }));
}

TEST(Canvas, HoldsAWideFrameWithLittlePadding) {
  EXPECT_EQ(FitInCorner({1080, 1920}, {416, 416}, /*trim=*/true),
            (Placement{.canvas = {256, 416}, .picture = {234, 416}}));
  EXPECT_EQ(FitInCorner({1080, 1920}, {416, 416}, /*trim=*/false).canvas, (Extent{416, 416}));
}

TEST(Canvas, MapsThePlacedPictureBackOntoTheWholeSource) {
  EXPECT_TRUE(rc::check([] {
    const Extent source = DrawExtent(1, Draw(0, 1) == 1 ? 65535 : 40);
    const Extent input = {32 * Draw(1, 20), 32 * Draw(1, 20)};
    const auto placement = FitInCorner(source, input, Draw(0, 1) == 1);
    const auto [height, width] = placement.picture;
    RC_ASSERT(height == input.height || width == input.width);
    RC_ASSERT(height <= placement.canvas.height && placement.canvas.height <= input.height);
    RC_ASSERT(width <= placement.canvas.width && placement.canvas.width <= input.width);
    const Box box =
        ToPicture({0, 0, static_cast<float>(width), static_cast<float>(height)}, placement, source);
    RC_ASSERT(std::abs(box.x_max - source.width) < 0.01f);
    RC_ASSERT(std::abs(box.y_max - source.height) < 0.01f);
  }));
}

TEST(Cells, RunRowByRowFromTheFinestStride) {
  const Extent canvas = {32, 64};
  ASSERT_EQ(CellCount(canvas), 32 + 8 + 2);
  const auto at = [&](int64_t index) {
    const Cell cell = CellAt(index, canvas);
    return std::vector{cell.x, cell.y, cell.stride};
  };
  EXPECT_EQ(at(10), (std::vector<float>{2, 1, 8}));
  EXPECT_EQ(at(32), (std::vector<float>{0, 0, 16}));
  EXPECT_EQ(at(41), (std::vector<float>{1, 0, 32}));
}

}  // namespace
}  // namespace spotter::test
