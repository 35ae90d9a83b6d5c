#include "kernels/opencl/upsample.h"

namespace spotter::opencl {

absl::StatusOr<Upsample> Upsample::Create(const Device& device, const UpsampleDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  // With a whole factor, the nearest rule floor(o * I / O) is floor(o / factor).
  const ResizeMode mode =
      desc.mode == UpsampleMode::kNearest ? ResizeMode::kNearest : ResizeMode::kLinear;
  SPOTTER_ASSIGN_OR_RETURN(Resize resize, Resize::Create(device, {desc.input, desc.output, mode}));
  return Upsample(std::move(resize));
}

}  // namespace spotter::opencl
