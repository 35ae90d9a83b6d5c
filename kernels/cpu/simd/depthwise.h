#pragma once

#include <cstdint>

#include "kernels/convolution.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/simd/epilogue.h"

namespace spotter::cpu::simd {

// Output pixels that are computed together, sharing their loads.
inline constexpr int64_t kStripPixels = 8;

// A run of output pixels in one row.
struct DepthwiseRun {
  const void* input;     // The picture's first pixel.
  const float* weights;  // [tap][channel], each tap `pitch` long.
  float* sums;           // [pixel][channel], likewise, with room for whole strips.
  int64_t pitch;
  int64_t y;
  int64_t first_x;
  int64_t pixels;
  // If set, the sums of a BF16 input are finished at once, from this pixel of its output on.
  const Epilogue* direct;
  int64_t first_pixel;
};

using DepthwiseFn = void (*)(const ConvolutionDesc& desc, const DepthwiseRun& run);
DepthwiseFn SelectDepthwise(Isa isa, DataType input);

}  // namespace spotter::cpu::simd
