#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/tensor.h"

namespace spotter::quantize {

// Counts values by the leading bits of their floats. So the bins are 3% wide at any magnitude, and
// no earlier pass has to find the range.
class Histogram {
 public:
  void Add(std::span<const float> values);

  // No value was infinite or NaN.
  bool finite() const;

  // The 8-bit codes that lose least of these finite tensors, each relative to its own energy. Rare
  // large values are clipped where that costs less than coarser steps for all the others.
  friend Quantization ChooseCodes(std::span<const Histogram* const> tensors);

 private:
  // The sign, the exponent, and five bits of the fraction.
  static constexpr int kBits = 14;

  static float Middle(size_t bin);

  std::vector<int64_t> counts_ = std::vector<int64_t>(size_t{1} << kBits);
  float lowest_ = 0;
  float highest_ = 0;
};

Quantization ChooseCodes(std::span<const Histogram* const> tensors);

}  // namespace spotter::quantize
