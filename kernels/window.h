#pragma once

#include <cstdint>

#include "kernels/tensor.h"

namespace spotter {

// How a convolution's or a pool's taps move over the input. Tap (i, j) of output (y, x) reads
// (y * stride.height - pad_before.height + i * dilation.height, and likewise for x).
struct Window {
  Extent stride = {1, 1};
  Extent dilation = {1, 1};
  Extent pad_before = {0, 0};  // Top and left.
  Extent pad_after = {0, 0};   // Bottom and right.

  bool operator==(const Window&) const = default;
};

absl::Status Validate(const Window& window, Extent kernel);

// The distance that the taps cover, ends included.
Extent SpanOf(Extent kernel, Extent dilation);

// How many positions of the window fit in the padded input, or why none does.
absl::StatusOr<Extent> OutputExtent(const Window& window, Extent kernel, Extent input);

}  // namespace spotter
