#pragma once

#include "kernels/tensor.h"

namespace spotter {

enum class LineOp {
  kSum,
  kMean,
  kMax,  // NaN wins.
  kMin,
  kProduct,
  kSoftmax,  // F32 with an `inner` of 1.
};

// Works along the middle axis of a row-major [outer, length, inner]. The output has that shape for
// softmax, and is [outer, inner] otherwise.
struct LinesDesc {
  LineOp op = LineOp::kSum;
  DataType type = DataType::kF32;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

absl::Status Validate(const LinesDesc& desc);

}  // namespace spotter
