#pragma once

#include <cstdint>

#include "kernels/cpu/simd/epilogue.h"

namespace spotter::cpu::simd {

// The output pixels of one Winograd cell that lie inside the picture.
struct OutputCell {
  int64_t first_pixel;
  int64_t rows;
  int64_t columns;
};

inline constexpr int64_t kMaxCellChannels = 64;

// Sums in the Winograd domain, for up to kMaxCellChannels channels.
struct CellSums {
  const float* values;  // [position][cell][channel]
  int64_t position_pitch;
  int64_t cell_pitch;
  const OutputCell* cells;
  int64_t cell_count;
  int64_t output_width;
  int64_t first_channel;
  int64_t channels;
};

// For F(m x m, 3 x 3). A cell has (m + 2)^2 positions.
struct WinogradKernels {
  // `taps` holds 9 arrays of `count` floats, a whole number of vectors. It makes one per position.
  void (*transform_weights)(const float* taps, int64_t count, float* positions);
  // `pixels` holds a pointer per position. Each position's output is padded to whole vectors.
  void (*transform_input)(const float* const* pixels, int64_t channels, float* output,
                          int64_t position_pitch);
  void (*transform_output)(const CellSums& sums, const Epilogue& epilogue);
};

// `m` is 2 or 4.
WinogradKernels SelectWinograd(Isa isa, int m);

}  // namespace spotter::cpu::simd
