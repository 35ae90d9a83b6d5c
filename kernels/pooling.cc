#include "kernels/pooling.h"

namespace spotter {

absl::Status Validate(const PoolingDesc& desc) {
  const DataType type = desc.input.type;
  const bool stored =
      type == DataType::kBF16 || (type == DataType::kQAsymm8 && desc.mode == PoolingMode::kMax);
  SPOTTER_RETURN_IF_ERROR(CheckLike(
      "input", desc.input, {stored ? type : DataType::kF32, {}, Layout::kNhwc}, desc.input.shape));
  SPOTTER_ASSIGN_OR_RETURN(const Extent extent,
                           OutputExtent(desc.window, desc.kernel, desc.input.extent()));
  if (desc.window.dilation != Extent{1, 1}) {
    return Unsupported("dilation is ", ToString(desc.window.dilation), ", but must be (1,1)");
  }
  for (const Extent pad : {desc.window.pad_before, desc.window.pad_after}) {
    if (pad.height >= desc.kernel.height || pad.width >= desc.kernel.width) {
      return Invalid("padding is ", ToString(pad), ", but must be less than the kernel's ",
                     ToString(desc.kernel));
    }
  }
  return CheckLike("output", desc.output, desc.input,
                   {desc.input.batch(), desc.input.channels(), extent.height, extent.width});
}

}  // namespace spotter
