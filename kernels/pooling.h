#pragma once

#include "kernels/tensor.h"
#include "kernels/window.h"

namespace spotter {

enum class PoolingMode {
  kMax,
  kAverage,             // Divides by the number of taps inside the input.
  kAverageWithPadding,  // Divides by the number of all taps.
};

struct PoolingDesc {
  TensorDesc input;  // NHWC. F32 or BF16, or for the maximum QASYMM8, whose codes stay as they are.
  TensorDesc output;
  PoolingMode mode = PoolingMode::kMax;
  Extent kernel;
  Window window;  // No dilation, and each padding smaller than the kernel.
};

absl::Status Validate(const PoolingDesc& desc);

}  // namespace spotter
