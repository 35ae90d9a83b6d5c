#include "kernels/upsample.h"

#include <algorithm>

namespace spotter {

absl::Status Validate(const UpsampleDesc& desc) {
  const TensorDesc& input = desc.input;
  SPOTTER_RETURN_IF_ERROR(CheckFloatNhwc("input", input));
  const auto [least, most] = std::minmax(desc.factor.height, desc.factor.width);
  if (least < 1 || most > kMaxElements) {
    return Invalid("factor is ", ToString(desc.factor), ", but must be from 1 to ", kMaxElements);
  }
  return CheckLike("output", desc.output, input,
                   {input.batch(), input.channels(), input.height() * desc.factor.height,
                    input.width() * desc.factor.width});
}

}  // namespace spotter
