#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"
#include "kernels/letterbox.h"

namespace spotter::cpu::simd {

// Both write `pixels` of three channels each.
struct LetterboxKernels {
  void (*normalize)(const Normalization& how, const uint8_t* from, int64_t pixels, float* to);
  void (*pad)(const Normalization& how, int64_t pixels, float* to);
};

LetterboxKernels SelectLetterbox(Isa isa);

}  // namespace spotter::cpu::simd
