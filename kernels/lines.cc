#include "kernels/lines.h"

namespace spotter {

absl::Status Validate(const LinesDesc& desc) {
  using enum DataType;
  const TensorDesc input = {desc.type, {desc.outer, desc.length, desc.inner}};
  if (desc.op != LineOp::kSoftmax)
    return CheckTensor("input", input, {kF32, kF64, kBool, kU8, kS8, kU16, kS16, kS32, kS64});
  if (desc.inner != 1) return Invalid("inner is ", desc.inner, ", but must be 1 for softmax");
  return CheckTensor("input", input, {kF32});
}

}  // namespace spotter
