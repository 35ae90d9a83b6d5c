#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/simd/destination.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

// Neighbouring cells of one row, and where their transforms go. Pitches are in bytes.
struct InputCells {
  const std::byte* picture;
  Extent size;
  int64_t pitch;
  int64_t channels;
  const std::byte* zeros;  // A pixel of padding.
  int64_t top;             // Of the first cell's input, which may lie in the padding.
  int64_t left;
  int64_t count;
  std::byte* output;  // Each position is padded to whole vectors.
  int64_t cell_pitch;
  int64_t position_pitch;
};

// The output pixels of one cell that lie inside the picture.
struct OutputCell {
  int64_t first_pixel;
  int64_t row_pitch;
  int64_t rows;
  int64_t columns;
};

// Products for some cells, padded to whole vectors.
struct CellSums {
  const float* values;
  int64_t cell_pitch;
  int64_t position_pitch;
  std::span<const OutputCell> cells;
  int64_t channels;
};

// For F(m x m, 3 x 3). A cell has (m + 2)^2 positions.
struct WinogradKernels {
  // `taps` holds 9 arrays of `count` floats, a whole number of vectors. It makes one per position.
  void (*transform_weights)(const float* taps, int64_t count, float* positions);
  void (*transform_input)(const InputCells& cells);
  void (*transform_output)(const CellSums& sums, const Destination& to);
};

// `m` is 2 or 4. The input and its transform are each F32 or BF16.
WinogradKernels SelectWinograd(Isa isa, int m, DataType input, DataType transformed);

}  // namespace spotter::cpu::simd
