#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/tensor.h"

namespace spotter {

// Pixels from one cell to the next, on each level of a head.
using Strides = std::vector<int64_t>;

// What one row of a head's output predicts from.
struct Cell {
  float x = 0;  // Column and row.
  float y = 0;
  float stride = 0;
  int level = 0;
  int anchor = 0;
};

// The order of a head's rows: level by level, and on each level the cells row by row.
struct Grid {
  struct Level {
    int64_t stride;
    int64_t anchors = 1;  // Rows for each cell.
  };

  static Grid Of(const Strides& strides, int64_t anchors = 1);

  int64_t RowCount(Extent canvas) const;
  Cell CellAt(int64_t row, Extent canvas) const;

  std::vector<Level> levels;
  // A level has all cells of one anchor before the next anchor's, not each cell's anchors together.
  bool by_anchor = false;
};

// The cells of one level. Padded convolutions round up.
inline Extent MapSize(Extent canvas, int64_t stride) {
  return {CeilDiv(canvas.height, stride), CeilDiv(canvas.width, stride)};
}

// The stated strides, or else each set that detectors are built with.
std::vector<Strides> StrideChoices(const std::optional<Strides>& stated);

}  // namespace spotter
