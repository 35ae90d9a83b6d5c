#pragma once

#include <cstdint>
#include <span>

#include "kernels/convolution.h"
#include "kernels/cpu/isa.h"

namespace spotter::cpu::simd {

// Floats in the widest vector. Arrays that kernels read by whole vectors are padded to it.
inline constexpr int64_t kMaxLanes = 16;

// What turns a convolution's sums into its output.
struct Epilogue {
  const void* bias;  // float or int32, padded.
  void* output;
  int64_t output_pitch;

  // Floats.
  Activation activation;
  Residual residual_order;
  const float* residual = nullptr;
  int64_t residual_pitch = 0;

  // Codes.
  Rounding rounding = Rounding::kFixedPoint;
  float multiplier = 1;
  FixedPoint fixed_point;
  int32_t output_zero = 0;
};

// Sums for some pixels and a range of channels, still in L1. Rows are padded to whole vectors.
struct Sums {
  const void* values;
  int64_t pitch;
  std::span<const int64_t> pixels;  // Where in the output each row belongs.
  int64_t first_channel;
  int64_t channels;
};

// It runs apart from the multiplying loops, so that those need no variant per activation and keep
// every register for sums.
using FinishFn = void (*)(const Epilogue& epilogue, const Sums& sums);
FinishFn SelectFinish(Isa isa, DataType type);

}  // namespace spotter::cpu::simd
