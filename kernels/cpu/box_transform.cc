#include "kernels/cpu/box_transform.h"

#include "kernels/cpu/simd/box_transform.h"

namespace spotter::cpu {

absl::StatusOr<BoxTransform> BoxTransform::Create(const BoxTransformDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return BoxTransform(desc, isa);
}

absl::Status BoxTransform::Run(Context& context, const void* boxes, const void* deltas,
                               void* output) const {
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"boxes", boxes}, {"deltas", deltas}, {"output", output}}));
  const auto transform = simd::SelectBoxTransform(isa_);
  context.ParallelRanges(desc_.box_count(), 8 * desc_.class_count(),
                         [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
                           transform(desc_, boxes, deltas, output, begin, end);
                         });
  return absl::OkStatus();
}

}  // namespace spotter::cpu
