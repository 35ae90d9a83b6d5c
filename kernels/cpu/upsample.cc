#include "kernels/cpu/upsample.h"

#include "kernels/cpu/simd/upsample.h"

namespace spotter::cpu {

absl::StatusOr<Upsample> Upsample::Create(const UpsampleDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  if (desc.mode != UpsampleMode::kNearest) return Unsupported("mode: only nearest runs on the CPU");
  return Upsample(desc, isa);
}

absl::Status Upsample::Run(Context& context, const float* input, float* output) const {
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"input", input}, {"output", output}}));
  const auto repeat = simd::SelectUpsample(isa_);
  const TensorDesc& out = desc_.output;
  context.ParallelRanges(out.batch() * out.height(), out.width() * out.channels(),
                         [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
                           repeat(desc_, input, output, begin, end);
                         });
  return absl::OkStatus();
}

}  // namespace spotter::cpu
