#pragma once

#include <cstdint>

#include "kernels/colour_matrix.h"
#include "kernels/cpu/isa.h"

namespace spotter::cpu::simd {

// All write `pixels` of three channels each.
struct LetterboxKernels {
  void (*normalize)(const Normalization& how, const uint8_t* from, int64_t pixels, float* to);
  // Takes dense runs of Y, U and V, each `plane_stride` bytes after the one before.
  void (*convert)(const ColourMatrix& matrix, const Normalization& how, const uint8_t* from,
                  int64_t plane_stride, int64_t pixels, float* to);
  void (*pad)(const Normalization& how, int64_t pixels, float* to);
};

LetterboxKernels SelectLetterbox(Isa isa);

}  // namespace spotter::cpu::simd
