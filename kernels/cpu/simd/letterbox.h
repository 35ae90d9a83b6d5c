#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/isa.h"
#include "kernels/letterbox.h"

namespace spotter::cpu::simd {

// A level of red, green or blue, as a weighed sum of Y, U and V.
struct ColourWeights {
  float y;
  float u;
  float v;
  float bias;
};

// For each of the canvas's channels.
using ColourMatrix = std::array<ColourWeights, 3>;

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
