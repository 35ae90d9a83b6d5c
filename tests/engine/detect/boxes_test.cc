#include <algorithm>
#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include "engine/detect/canvas.h"
#include "engine/detect/grid.h"
#include "engine/detect/nms.h"
#include "engine/detect/scores.h"
#include "tests/support/generators.h"

namespace spotter::test {
namespace {

TEST(Overlap, IsTheSharedPartOfTheUnion) {
  EXPECT_FLOAT_EQ(IntersectionOverUnion({0, 0, 4, 2}, {1, 1, 5, 3}), 3.0f / 13);
  EXPECT_EQ(IntersectionOverUnion({0, 0, 1, 1}, {2, 2, 3, 3}), 0);
  EXPECT_EQ(IntersectionOverUnion({1, 1, 1, 1}, {1, 1, 1, 1}), 0);
}

// The scores differ, and so name the boxes.
std::vector<Detection> DrawBoxes() {
  std::vector<Detection> all;
  for (int64_t i = Draw(0, 40); i > 0; --i) {
    const auto x = static_cast<float>(Draw(-5, 15));
    const auto y = static_cast<float>(Draw(0, 10));
    all.push_back({{x, y, x + Draw(1, 12), y + Draw(1, 12)},
                   static_cast<float>(100 * Draw(0, 9) + i),
                   static_cast<int>(Draw(0, 2))});
  }
  return all;
}

TEST(SuppressOverlaps, KeepsExactlyTheBoxesThatNoStrongerKeptOneCovers) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Detection> all = DrawBoxes();
    const float limit = static_cast<float>(Draw(0, 10)) / 10;
    const bool blind = Draw(0, 1) == 1;
    const Rivals rivals = blind ? Rivals::kAnyClass : Rivals::kSameClass;
    std::vector<Detection> kept = SuppressOverlaps(all, limit, INT64_MAX, rivals);
    RC_ASSERT(std::ranges::is_sorted(kept, std::greater(), &Detection::score));
    for (const Detection& box : all) {
      const bool covered = std::ranges::any_of(kept, [&](const Detection& other) {
        return other.score > box.score && (blind || other.class_id == box.class_id) &&
               IntersectionOverUnion(other.box, box.box) > limit;
      });
      RC_ASSERT(std::ranges::count(kept, box.score, &Detection::score) == (covered ? 0 : 1));
    }

    all = SuppressOverlaps(all, limit, 3, rivals);
    kept.resize(std::min<size_t>(kept.size(), 3));
    RC_ASSERT(std::ranges::equal(all, kept, {}, &Detection::score, &Detection::score));
  }));
}

TEST(SuppressOverlaps, KeepsTheSameBoxesWhereverTheyLie) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Detection> all = DrawBoxes();
    const float limit = static_cast<float>(Draw(0, 10)) / 10;
    const std::vector<Detection> kept = SuppressOverlaps(all, limit, INT64_MAX);
    const int64_t most = int64_t{1} << Draw(0, 16);
    const Rect shift = {Draw(-most, most), Draw(-most, most)};
    for (Detection& box : all) MoveOutOf(shift, box);
    RC_ASSERT(std::ranges::equal(SuppressOverlaps(all, limit, INT64_MAX), kept, {},
                                 &Detection::score, &Detection::score));
  }));
}

TEST(SuppressOverlaps, LooksOnlyAtTheStrongestOfTooMany) {
  constexpr int kSide = 500;
  std::vector<Detection> all(size_t{kSide} * kSide);
  for (int i = 0; i < kSide * kSide; ++i)
    all[i] = {BoxOf({i % kSide, i / kSide, {1, 1}}), static_cast<float>(i)};
  const std::vector<Detection> kept = SuppressOverlaps(all, 0.5f, INT64_MAX);
  ASSERT_EQ(kept.size(), kMaxNmsCandidates);
  EXPECT_EQ(kept.back().score, std::ssize(all) - kMaxNmsCandidates);
}

TEST(SuppressOverlaps, KeepsTheOrderOfEqualScores) {
  std::vector<Detection> all(20);
  for (int id = 0; id < 20; ++id) all[id] = {{0, 0, 1, 1}, 0.5f, id};
  EXPECT_TRUE(std::ranges::equal(SuppressOverlaps(all, 0.5f, 100), all, {}, &Detection::class_id,
                                 &Detection::class_id));
}

TEST(ScoredRows, AreThoseWhoseBestClassReachesTheThresholdInEitherLayout) {
  EXPECT_TRUE(rc::check([] {
    const int64_t rows = Draw(0, 1) == 1 ? Draw(0, 9) : Draw(1020, 1030);
    const int64_t columns = Draw(2, 12);
    const bool logits = Draw(0, 1) == 1;
    std::mt19937 random(Draw(0, 1000));
    std::vector<float> values(rows * columns);
    for (float& value : values) value = static_cast<float>(random() % 9) / (logits ? -2 : 8);
    const Output output = {{rows * columns}, values.data()};
    const Field field = Field::Whole(0, columns, /*transposed=*/Draw(0, 1) == 1);
    const Scores scores = {.classes = field.ColumnsFrom(1),
                           .objectness = field.Columns(0, 1),
                           .form = logits ? Scores::Form::kLogits : Scores::Form::kProbabilities,
                           .geometric_mean = Draw(0, 1) == 1};
    const float min_score = static_cast<float>(Draw(0, 8)) / 8;
    std::vector<ScoredRow> found;
    FindScoredRows(scores, {&output, 1}, min_score, found);

    auto next = found.begin();
    for (int64_t row = 0; row < rows; ++row) {
      std::vector<float> own;
      for (int64_t column = 0; column < columns; ++column) {
        const float value = values[field.transposed ? column * rows + row : row * columns + column];
        own.push_back(logits ? Sigmoid(value) : value);
      }
      const auto best = std::max_element(own.begin() + 1, own.end());
      const float score = scores.geometric_mean ? std::sqrt(*best * own[0]) : *best * own[0];
      if (score < min_score) continue;
      RC_ASSERT(next != found.end() && next->row == row && next->score == score &&
                next->class_id == best - own.begin() - 1);
      ++next;
    }
    RC_ASSERT(next == found.end());
  }));
}

TEST(Canvas, HoldsAWideFrameAsEachFitSays) {
  const auto place = [](Fit fit, int64_t multiple) {
    return Place({1080, 1920}, {.fit = fit, .size = {416, 416}, .trim_multiple = multiple});
  };
  EXPECT_EQ(place(Fit::kCorner, 0), (Placement{{416, 416}, {234, 416}}));
  EXPECT_EQ(place(Fit::kCorner, 32), (Placement{{256, 416}, {234, 416}}));
  EXPECT_EQ(place(Fit::kCentred, 0), (Placement{{416, 416}, {234, 416}, 91, 0}));
  EXPECT_EQ(place(Fit::kCentred, 32), (Placement{{288, 416}, {234, 416}, 91 - 64, 0}));
  EXPECT_EQ(place(Fit::kStretched, 0), (Placement{{416, 416}, {416, 416}}));
  EXPECT_EQ(place(Fit::kUnpadded, 0), (Placement{{416, 416}, {416, 416}}));
  EXPECT_EQ(place(Fit::kUnpadded, 32), (Placement{{256, 416}, {256, 416}}));
}

TEST(Canvas, MapsThePlacedPictureBackOntoTheWholeSource) {
  EXPECT_TRUE(rc::check([] {
    const Extent source = DrawExtent(1, Draw(0, 1) == 1 ? 65535 : 40);
    const Extent input = DrawExtent(1, 700);
    const auto [canvas, picture, top, left] = Place(
        source,
        {.fit = static_cast<Fit>(Draw(0, 3)), .size = input, .trim_multiple = 32 * Draw(0, 2)});
    RC_ASSERT(picture.height == input.height || picture.width == input.width);
    RC_ASSERT(top >= 0 && top + picture.height <= canvas.height && canvas.height <= input.height);
    RC_ASSERT(left >= 0 && left + picture.width <= canvas.width && canvas.width <= input.width);
    Detection whole = {{static_cast<float>(left), static_cast<float>(top),
                        static_cast<float>(left + picture.width),
                        static_cast<float>(top + picture.height)}};
    MoveToPicture({canvas, picture, top, left}, source, whole);
    RC_ASSERT(whole.box.x_min == 0 && whole.box.y_min == 0);
    RC_ASSERT(std::abs(whole.box.x_max - source.width) < 0.01f);
    RC_ASSERT(std::abs(whole.box.y_max - source.height) < 0.01f);
  }));
}

TEST(Cells, RunRowByRowFromTheFinestStride) {
  const auto at = [](const Grid& grid, int64_t row) {
    const Cell cell = grid.CellAt(row, {32, 64});
    return std::vector{cell.x, cell.y, cell.stride, static_cast<float>(cell.anchor)};
  };
  const Grid grid = Grid::Of({8, 16, 32});
  ASSERT_EQ(grid.RowCount({32, 64}), 32 + 8 + 2);
  EXPECT_EQ(at(grid, 10), (std::vector<float>{2, 1, 8, 0}));
  EXPECT_EQ(at(grid, 32), (std::vector<float>{0, 0, 16, 0}));
  EXPECT_EQ(at(grid, 41), (std::vector<float>{1, 0, 32, 0}));
  EXPECT_EQ(at({{{16, 3}}}, 17), (std::vector<float>{1, 1, 16, 2}));
  EXPECT_EQ(at({{{16, 3}}, /*by_anchor=*/true}, 17), (std::vector<float>{1, 0, 16, 2}));
}

}  // namespace
}  // namespace spotter::test
