#include "kernels/opencl/lines.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kLinesSource =
#include "lines.cl.inc"
    ;

// Fewer would not pay for joining a work-item's result with its team's.
constexpr int64_t kMinValuesPerItem = 8;
// Neighbouring work-items take this many neighbouring lines, if those lie side by side.
constexpr int64_t kAdjacentLines = 8;

float Neutral(LineOp op) {
  using enum LineOp;
  if (op == kSum || op == kMean) return 0;
  return op == kProduct ? 1 : op == kMin ? INFINITY : -INFINITY;
}

}  // namespace

absl::Status Lines::Check(const LinesDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  if (desc.type == DataType::kF32) return absl::OkStatus();
  return Unsupported("type is ", ToString(desc.type), ", but OpenCL needs F32");
}

absl::StatusOr<Lines> Lines::Create(const Device& device, const LinesDesc& desc) {
  using enum LineOp;
  SPOTTER_RETURN_IF_ERROR(Check(desc));
  const std::string options =
      absl::StrCat(Define("SUM", kSum), Define("MEAN", kMean), Define("MINIMUM", kMin),
                   Define("PRODUCT", kProduct), Define("SOFTMAX", kSoftmax), Define("OP", desc.op));
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel,
                           Kernel::Build(device, kLinesSource, options, "fold_lines"));

  const int64_t group_size = kernel.MaxGroupSize(sizeof(float));
  const int64_t adjacent = std::min(desc.inner > 1 ? kAdjacentLines : 1, group_size);
  const int64_t team_size = std::min<int64_t>(
      group_size / adjacent, std::bit_ceil<uint64_t>(CeilDiv(desc.length, kMinValuesPerItem)));
  const int64_t teams = group_size / team_size;
  const int64_t lines = desc.outer * desc.inner;
  kernel.Plan(CeilDiv(lines, teams), group_size,
              {lines, desc.length, desc.inner, ToUint2({team_size, desc.inner > 1 ? teams : 1}),
               Neutral(desc.op), LocalMemory{group_size * int64_t{sizeof(float)}}});
  return Lines(desc, std::move(kernel));
}

absl::Status Lines::Run(const Buffer& input, const Buffer& output) const {
  const TensorDesc from = {desc_.type, {desc_.outer, desc_.length, desc_.inner}};
  const TensorDesc to = {
      desc_.type, {desc_.outer, desc_.op == LineOp::kSoftmax ? desc_.length : 1, desc_.inner}};
  SPOTTER_RETURN_IF_ERROR(
      CheckOperands(kernel_.device(), {"output", output, to}, {{"input", input, from}}));
  return Kernel::Enqueue({{kernel_, {input, output}}});
}

}  // namespace spotter::opencl
