#include "engine/detect/grid.h"

namespace spotter {

Grid Grid::Of(const Strides& strides, int64_t anchors) {
  Grid grid;
  for (const int64_t stride : strides) grid.levels.push_back({stride, anchors});
  return grid;
}

int64_t Grid::RowCount(Extent canvas) const {
  int64_t count = 0;
  for (const auto& [stride, anchors] : levels) {
    const Extent map = MapSize(canvas, stride);
    count += map.height * map.width * anchors;
  }
  return count;
}

Cell Grid::CellAt(int64_t row, Extent canvas) const {
  for (int level = 0;; ++level) {
    const auto [stride, anchors] = levels[level];
    const Extent map = MapSize(canvas, stride);
    const int64_t cells = map.height * map.width;
    if (row >= cells * anchors) {
      row -= cells * anchors;
      continue;
    }
    const int64_t cell = by_anchor ? row % cells : row / anchors;
    const int64_t y = cell / map.width;
    return {static_cast<float>(cell % map.width), static_cast<float>(y), static_cast<float>(stride),
            level, static_cast<int>(by_anchor ? row / cells : row % anchors)};
  }
}

std::vector<Strides> StrideChoices(const std::optional<Strides>& stated) {
  if (stated) return {*stated};
  return {{8, 16, 32}, {8, 16, 32, 64}, {8, 16, 32, 64, 128}, {4, 8, 16, 32}, {16, 32}};
}

}  // namespace spotter
