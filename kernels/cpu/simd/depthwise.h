#pragma once

#include <cstdint>

#include "kernels/cpu/simd/gemm.h"

namespace spotter::cpu::simd {

// The loop of the matrix product, in which each column meets its own channel of the input. A job
// is one panel, and a tap has a length of 1. It reads whole multiples of `lanes` channels, unless
// there are fewer than that in all.
//
// The input is F32, or BF16 given HasBfloatDot. Weights and bias are floats, unless `lanes` is
// kPairedLanes. Then each that many columns lie as the even ones and then the odd ones, and a word
// has its weight as BF16 in the half where the input has that channel, and 0 in the other.
GemmKernel SelectDepthwise(Isa isa, DataType input, int64_t channels);
inline constexpr int64_t kPairedLanes = 32;

}  // namespace spotter::cpu::simd
