#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/activation.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

// Where a loop puts the sums that it has in registers, and what it does to them on the way. That
// covers the commonest layers. For the others it leaves plain sums in a buffer, for an Epilogue.
struct Destination {
  static constexpr bool Applies(Activation::Kind kind) {
    using enum Activation::Kind;
    return kind == kNone || kind == kClamp || kind == kLeakyRelu || kind == kSilu ||
           kind == kHardSwish;
  }

  // The same, from this channel on.
  Destination From(int64_t channel) const {
    const int64_t bytes = channel * (type == DataType::kBF16 ? 2 : 4);
    Destination rest = *this;
    rest.output += bytes;
    if (bias != nullptr) rest.bias += channel;
    if (residual != nullptr) rest.residual += bytes;
    return rest;
  }

  // Only AVX-512 stores part of a vector. Elsewhere the channels must fill whole ones.
  std::byte* output;
  int64_t pitch;                   // In bytes, as is the residual's.
  DataType type = DataType::kF32;  // Or BF16, on AVX-512. Integer sums stay as they are.
  const float* bias = nullptr;     // Padded to whole vectors.
  Activation activation;
  Residual residual_order = Residual::kNone;
  const std::byte* residual = nullptr;  // Of the same type.
  int64_t residual_pitch = 0;
};

}  // namespace spotter::cpu::simd
