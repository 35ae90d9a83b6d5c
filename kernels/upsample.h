#pragma once

#include "kernels/tensor.h"

namespace spotter {

enum class UpsampleMode {
  kNearest,   // output[y, x] = input[y / factor.height, x / factor.width], exactly.
  kBilinear,  // A linear Resize.
};

// Enlarges by whole factors. With factors of 1, input and output may be the same buffer.
struct UpsampleDesc {
  TensorDesc input;  // F32, NHWC.
  TensorDesc output;
  Extent factor = {2, 2};
  UpsampleMode mode = UpsampleMode::kNearest;
};

absl::Status Validate(const UpsampleDesc& desc);

}  // namespace spotter
