#pragma once

#include <cstdint>
#include <vector>

namespace spotter {

struct BlendTap {
  int64_t offset;  // In elements.
  float weight;
};

// Resamples the middle axis of a row-major F32 [outer, length, inner], with taps that the caller
// has worked out.
struct BlendDesc {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  std::vector<std::vector<BlendTap>> taps;  // For each output along that axis.
  float outside = 0;                        // The value of one that has none.
};

}  // namespace spotter
