#pragma once

#include <cstdint>
#include <optional>

#include "kernels/convolution.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/simd/destination.h"
#include "kernels/cpu/simd/look_up.h"

namespace spotter::cpu::simd {

// Floats in the widest vector. Arrays that kernels read by whole vectors are padded to it.
inline constexpr int64_t kMaxLanes = 16;

// The most integer sums that are finished together, with room for 64 more to be read.
inline constexpr int64_t kMaxSums = 3456;

// Evenly spaced pixels of the output.
struct Pixels {
  int64_t operator[](int64_t row) const { return first + row * step; }

  int64_t first;
  int64_t step;
  int64_t count;
};

// Sums for some pixels and a range of channels, still in L1. Rows are padded to whole vectors.
struct Sums {
  const void* values;
  int64_t pitch;
  Pixels pixels;  // One for each row.
  int64_t first_channel;
  int64_t channels;
};

struct Epilogue;
using FinishFn = void (*)(const Epilogue& epilogue, const Sums& sums);
FinishFn SelectFinish(Isa isa, const ConvolutionDesc& desc);

// What turns a convolution's sums into its output where a Destination cannot. It runs apart from
// the multiplying loops, so that those need few variants.
struct Epilogue {
  void Finish(const Sums& sums) const { finish(*this, sums); }
  bool IsDirect(int64_t channels) const {
    return destination && channels % destination_channels == 0;
  }

  FinishFn finish;
  // If set, the loops may finish their own sums instead, for multiples of this many channels.
  std::optional<Destination> destination;
  int64_t destination_channels;
  const float* bias;  // Padded, as are the other arrays.
  void* output;
  int64_t output_pitch;
  Activation activation;
  Residual residual_order;
  const void* residual;
  int64_t residual_pitch;

  // For codes.
  const ConvolutionDesc* desc;
  LookUpFn look_up;
  const int32_t* sum_bias;
  const float* multipliers;  // From a sum to the output's code or to a real value.
  FixedPoint fixed_point;
};

}  // namespace spotter::cpu::simd
