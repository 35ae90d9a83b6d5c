#include "kernels/cpu/resize.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/resize_plan.h"

namespace spotter::cpu {
namespace {

int64_t RowBytes(const TensorDesc& picture) {
  return picture.width() * picture.pitch() * SizeOf(picture.type);
}

}  // namespace

absl::StatusOr<Resize> Resize::Create(const ResizeDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return Resize(desc, isa);
}

Resize::Resize(const ResizeDesc& desc, Isa isa)
    : input_(AsNhwc(desc.input)), output_(AsNhwc(desc.output)) {
  ResizeGeometry geometry = {.mode = desc.mode,
                             .type = input_.type,
                             .rows = {input_.height(), output_.height()},
                             .columns = {input_.width(), output_.width()},
                             .channels = std::vector<int32_t>(input_.channels()),
                             .input_pitch = input_.pitch(),
                             .output_pitch = output_.pitch()};
  std::ranges::iota(geometry.channels, 0);
  plan_ = ResizePlan::For(geometry, isa);
}

absl::Status Resize::Run(Context& context, const void* input, void* output) const {
  SPOTTER_RETURN_IF_ERROR(CheckApart(input, output));
  const ResizePlan::Input from = {static_cast<const std::byte*>(input), RowBytes(input_)};
  const ResizePlan::Output to = {static_cast<std::byte*>(output), RowBytes(output_)};
  const int64_t height = output_.height();
  const int64_t row_cost = std::max(input_.width(), output_.width()) * output_.channels();
  context.ParallelRanges(
      output_.batch() * height, row_cost, [&](int64_t begin, int64_t end, Buffer& buffer) {
        std::byte* scratch = buffer.Reserve(plan_->scratch_bytes());
        for (int64_t n = begin / height; n * height < end; ++n) {
          const int64_t first = std::max(begin, n * height);
          plan_->Run(from.From(n * input_.height()), first - n * height,
                     std::min(end - n * height, height), to.From(first), scratch);
        }
      });
  return absl::OkStatus();
}

}  // namespace spotter::cpu
