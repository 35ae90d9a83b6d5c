#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

// For F(m x m, 3 x 3). A cell has (m + 2)^2 positions.
struct WinogradKernels {
  // `taps` holds 9 arrays of `count` floats, a whole number of vectors. It makes one per position.
  void (*transform_weights)(const float* taps, int64_t count, float* positions);
  // `pixels` holds a pointer per position. Each position's output is padded to whole vectors.
  void (*transform_input)(const void* const* pixels, int64_t channels, void* output,
                          int64_t position_pitch);
  // Makes the cell's m x m pixels, row by row. It reads and writes whole vectors.
  void (*transform_output)(const float* sums, int64_t position_pitch, int64_t channels,
                           float* pixels, int64_t pixel_pitch);
};

// `m` is 2 or 4. The input and its transform are each F32 or BF16.
WinogradKernels SelectWinograd(Isa isa, int m, DataType input, DataType transformed);

}  // namespace spotter::cpu::simd
