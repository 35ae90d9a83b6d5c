#include "kernels/opencl/pooling.h"

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kPoolingSource =
#include "pooling.cl.inc"
    ;

}  // namespace

absl::Status Pooling::Check(const PoolingDesc& desc) {
  using enum DataType;
  SPOTTER_RETURN_IF_ERROR(CheckTensor("input", desc.input, {kF32, kF16, kQAsymm8}));
  SPOTTER_RETURN_IF_ERROR(CheckTensor("output", desc.output, {desc.input.type}));
  PoolingDesc wide = desc;
  wide.input.type = wide.output.type = Widened(desc.input.type);
  return Validate(wide);
}

absl::StatusOr<Pooling> Pooling::Create(const Device& device, const PoolingDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Check(desc));
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Build(device, kPoolingSource, "", "pool"));
  const auto& [input, output, mode, taps, window] = desc;
  const int64_t items = output.pixels() * CeilDiv(output.channels(), 4);
  const int64_t divisor = mode == PoolingMode::kAverageWithPadding ? taps.height * taps.width : 0;
  kernel.PlanItems(items,
                   {items, output.channels(), ToUint2(taps), ToUint2(input.extent()),
                    ToUint2(output.extent()), ToUint2(window.stride), ToUint2(window.pad_before),
                    StridesAsUint4(input), StridesAsUint4(output), CodingOf(input.type),
                    int64_t{mode == PoolingMode::kMax}, static_cast<float>(divisor)});
  return Pooling(desc, std::move(kernel));
}

absl::Status Pooling::Run(const Buffer& input, const Buffer& output) const {
  SPOTTER_RETURN_IF_ERROR(CheckOperands(kernel_.device(), {"output", output, desc_.output},
                                        {{"input", input, desc_.input}}));
  return Kernel::Enqueue({{kernel_, {input, output}}});
}

}  // namespace spotter::opencl
