#pragma once

#include <cstdint>
#include <span>

#include "kernels/blend.h"
#include "kernels/cpu/isa.h"

namespace spotter::cpu {

// The inner loop of any resampling whose caller works out the taps: a weighted sum of rows.
class Blend {
 public:
  using Tap = BlendTap;
  using Kernel = void (*)(std::span<const Tap> taps, const float* input, int64_t length,
                          float start, float* output);

  static absl::StatusOr<Blend> Create(Isa isa = BestIsa());

  // output[i] = start + the sum of tap.weight * input[tap.offset + i], for i below `length`.
  void Row(std::span<const Tap> taps, const float* input, int64_t length, float start,
           float* output) const {
    kernel_(taps, input, length, start, output);
  }

 private:
  explicit Blend(Kernel kernel) : kernel_(kernel) {}

  Kernel kernel_;
};

}  // namespace spotter::cpu
