#include "kernels/opencl/blend.h"

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kBlendSource =
#include "blend.cl.inc"
    ;

// As in the .cl file.
struct Tap {
  uint32_t offset;
  float weight;
};

}  // namespace

absl::StatusOr<Blend> Blend::Create(const Device& device, const BlendDesc& desc) {
  const int64_t outputs = std::ssize(desc.taps);
  TensorDesc input = {DataType::kF32, {desc.outer, desc.length, desc.inner}};
  TensorDesc output = {DataType::kF32, {desc.outer, outputs, desc.inner}};
  SPOTTER_RETURN_IF_ERROR(CheckTensor("input", input, {DataType::kF32}));
  SPOTTER_RETURN_IF_ERROR(CheckTensor("output", output, {DataType::kF32}));
  // A buffer cannot be empty, so the first tap belongs to no output.
  std::vector<Tap> taps(1);
  std::vector<uint32_t> starts = {1};
  for (const std::vector<BlendTap>& list : desc.taps) {
    for (const auto& [offset, weight] : list) {
      if (offset < 0 || offset > (desc.length - 1) * desc.inner)
        return Invalid("taps: offset ", offset, " is outside the input");
      taps.push_back({static_cast<uint32_t>(offset), weight});
    }
    starts.push_back(taps.size());
  }
  SPOTTER_ASSIGN_OR_RETURN(const Buffer start_table,
                           Buffer::Upload(device, starts.data(), starts.size() * sizeof(uint32_t)));
  SPOTTER_ASSIGN_OR_RETURN(const Buffer tap_table,
                           Buffer::Upload(device, taps.data(), taps.size() * sizeof(Tap)));
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Build(device, kBlendSource, "", "blend"));
  const int64_t items = desc.outer * outputs * CeilDiv(desc.inner, 4);
  kernel.PlanItems(items,
                   {start_table, tap_table, items, desc.length, outputs, desc.inner, desc.outside});
  return Blend(std::move(input), std::move(output), std::move(kernel));
}

absl::Status Blend::Run(const Buffer& input, const Buffer& output) const {
  SPOTTER_RETURN_IF_ERROR(
      CheckOperands(kernel_.device(), {"output", output, output_}, {{"input", input, input_}}));
  return Kernel::Enqueue({{kernel_, {input, output}}});
}

}  // namespace spotter::opencl
