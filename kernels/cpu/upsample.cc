#include "kernels/cpu/upsample.h"

#include "kernels/cpu/simd/upsample.h"

namespace spotter::cpu {

absl::StatusOr<Upsample> Upsample::Create(const UpsampleDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  Upsample upsample(desc, isa);
  // With factors of 1 both modes copy, and only the nearest kernel may do that in place.
  if (desc.mode == UpsampleMode::kBilinear && desc.factor != Extent{1, 1}) {
    SPOTTER_ASSIGN_OR_RETURN(upsample.bilinear_,
                             Resize::Create({desc.input, desc.output, ResizeMode::kLinear}, isa));
  }
  return upsample;
}

absl::Status Upsample::Run(Context& context, const float* input, float* output) const {
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"input", input}, {"output", output}}));
  if (desc_.factor != Extent{1, 1}) SPOTTER_RETURN_IF_ERROR(CheckApart(input, output));
  if (bilinear_) return bilinear_->Run(context, input, output);
  const auto repeat = simd::SelectUpsample(isa_);
  const TensorDesc& out = desc_.output;
  context.ParallelRanges(out.batch() * out.height(), out.width() * out.channels(),
                         [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
                           repeat(desc_, input, output, begin, end);
                         });
  return absl::OkStatus();
}

}  // namespace spotter::cpu
