#pragma once

// What the families' box decoders share.

#include <cstdint>
#include <optional>

#include "kernels/tensor.h"

namespace spotter {

// A head predicts from one cell every 8, 16 and 32 pixels: row by row, finest stride first.
inline constexpr int64_t kStrides[] = {8, 16, 32};
inline constexpr int64_t kCanvasMultiple = 32;

struct Cell {
  float x;  // Column and row.
  float y;
  float stride;
};

int64_t CellCount(Extent canvas);
Cell CellAt(int64_t index, Extent canvas);

struct ScoredClass {
  float score;
  int id;
};

// The first class with the highest of scores[i] * weight, if that reaches `min_score`.
std::optional<ScoredClass> BestClass(const float* scores, int64_t classes, float weight,
                                     float min_score);

}  // namespace spotter
