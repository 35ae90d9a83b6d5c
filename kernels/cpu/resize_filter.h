#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/resize.h"

namespace spotter::cpu {

struct ResizeAxis {
  int64_t from = 1;
  int64_t to = 1;
  // Each stored input stands for this many of `from`. Nearest and area take 1.
  int64_t reduction = 1;
  bool reversed = false;  // The outputs come last to first.
  int64_t skipped = 0;    // Of what the first stored input stands for, so much precedes `from`.

  int64_t stored() const { return CeilDiv(skipped + from, reduction); }
};

// Which inputs make each output along one axis. An output has at least one tap, its taps ascend,
// and no weight is zero, so that an input which does not count is never read.
struct ResizeFilter {
  struct Tap {
    int32_t index;
    float weight;
  };

  ResizeFilter() = default;
  // `grows` says that either axis of the picture does, which changes what kArea means.
  ResizeFilter(ResizeMode mode, bool grows, const ResizeAxis& axis);

  int64_t size() const { return std::ssize(bounds) - 1; }
  std::span<const Tap> operator[](int64_t output) const {
    return {taps.data() + bounds[output], taps.data() + bounds[output + 1]};
  }

  std::vector<Tap> taps;
  std::vector<int64_t> bounds = {0};
  int64_t most_taps = 0;  // Of one output.
};

}  // namespace spotter::cpu
