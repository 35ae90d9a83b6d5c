#include "kernels/instance_norm.h"

#include <cmath>

namespace spotter {

absl::Status Validate(const InstanceNormDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(CheckPicture("input", desc.input, {DataType::kF32, DataType::kF16}));
  if (!std::isfinite(desc.epsilon) || desc.epsilon <= 0) {
    return Invalid("epsilon is ", desc.epsilon, ", but must be positive");
  }
  if (desc.group_size < 1 || desc.input.channels() % desc.group_size != 0 ||
      (desc.group_size > 1 && desc.input.layout != Layout::kNhwc)) {
    return Invalid("group_size is ", desc.group_size, ", but must be 1, or divide C in NHWC");
  }
  return CheckLike("output", desc.actual_output(), desc.input, desc.input.shape);
}

}  // namespace spotter
