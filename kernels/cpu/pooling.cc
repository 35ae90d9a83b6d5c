#include "kernels/cpu/pooling.h"

#include "kernels/cpu/simd/pooling.h"

namespace spotter::cpu {

absl::StatusOr<Pooling> Pooling::Create(const PoolingDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return Pooling(desc, isa);
}

absl::Status Pooling::Run(Context& context, const void* input, void* output) const {
  SPOTTER_RETURN_IF_ERROR(CheckApart(input, output));
  const auto pool_row = simd::SelectPooling(isa_, desc_.input.type);
  const int64_t row_size = desc_.input.width() * desc_.input.channels();
  context.ParallelRanges(desc_.output.batch() * desc_.output.height(),
                         row_size * desc_.kernel.height,
                         [&](int64_t begin, int64_t end, Buffer& scratch) {
                           for (int64_t row = begin; row < end; ++row) {
                             pool_row(desc_, input, output, row, scratch.Reserve<float>(row_size));
                           }
                         });
  return absl::OkStatus();
}

}  // namespace spotter::cpu
