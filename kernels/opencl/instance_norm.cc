#include "kernels/opencl/instance_norm.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kInstanceNormSource =
#include "instance_norm.cl.inc"
    ;

constexpr int64_t kMomentsBytes = sizeof(Float4);
// Fewer would not pay for merging the work-item's moments with its team's.
constexpr int64_t kMinPixelsPerItem = 8;
// Neighbouring work-items read this many neighbouring channels of an NHWC pixel, if it has them.
constexpr int64_t kAdjacentChannels = 16;
// Enough work-groups on a compute unit to hide the latency of memory.
constexpr int64_t kGroupsPerUnit = 8;

// How planes and their pixels are shared out: see the .cl file.
struct Division {
  int64_t team_size;
  int64_t teams;  // In a work-group.
  int64_t chunks;
  int64_t chunk_size;
  int64_t groups;
};

Division Divide(const TensorDesc& tensor, int64_t group_size, int64_t compute_units) {
  const auto power_of_two = [](int64_t n) -> int64_t { return std::bit_ceil<uint64_t>(n); };
  const int64_t area = tensor.height() * tensor.width();
  const int64_t adjacent = tensor.layout == Layout::kNhwc ? power_of_two(tensor.channels()) : 1;
  const int64_t team_size =
      std::min(group_size / std::min({adjacent, kAdjacentChannels, group_size}),
               power_of_two(CeilDiv(area, kMinPixelsPerItem)));
  const int64_t teams = group_size / team_size;
  const int64_t groups_per_chunk = CeilDiv(tensor.batch() * tensor.channels(), teams);
  // Every team merges all chunks of its plane, so there must not be too many.
  const int64_t wanted =
      std::min({CeilDiv(kGroupsPerUnit * compute_units, groups_per_chunk),
                CeilDiv(area, team_size * kMinPixelsPerItem), team_size * kMinPixelsPerItem});
  const int64_t chunk_size = RoundUp(CeilDiv(area, wanted), team_size);
  const int64_t chunks = CeilDiv(area, chunk_size);
  return {team_size, teams, chunks, chunk_size, groups_per_chunk * chunks};
}

}  // namespace

absl::StatusOr<InstanceNorm> InstanceNorm::Create(const Device& device,
                                                  const InstanceNormDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  if (desc.group_size != 1)
    return Unsupported("group_size is ", desc.group_size, ", but must be 1");
  const TensorDesc& input = desc.input;
  std::string options = ElementOption(input.type);
  if (input.type == DataType::kF16 && !desc.mixed_precision) options += " -DHALF_STATISTICS";
  SPOTTER_ASSIGN_OR_RETURN(Kernel measure,
                           Kernel::Build(device, kInstanceNormSource, options, "measure_planes"));
  SPOTTER_ASSIGN_OR_RETURN(Kernel normalize,
                           Kernel::Build(device, kInstanceNormSource, options, "normalize_planes"));

  const int64_t group_size =
      std::min(measure.MaxGroupSize(kMomentsBytes), normalize.MaxGroupSize(kMomentsBytes));
  const Division division = Divide(input, group_size, device.info().compute_units);
  const int64_t planes = input.batch() * input.channels();
  SPOTTER_ASSIGN_OR_RETURN(
      Buffer partial,
      Buffer::Allocate(device, kMaxFrames * planes * division.chunks * kMomentsBytes));

  const int64_t member_distance = input.layout == Layout::kNhwc ? division.teams : 1;
  std::vector<Argument> constants = {planes,
                                     input.channels(),
                                     input.height() * input.width(),
                                     division.chunks,
                                     division.chunk_size,
                                     ToUint2({division.team_size, member_distance}),
                                     StridesAsUint4(input),
                                     LocalMemory{group_size * kMomentsBytes}};
  measure.Plan(division.groups, group_size, constants);
  // A device may flush a subnormal epsilon to zero, and a flat plane would then give NaN.
  const float epsilon = std::max(desc.epsilon, std::numeric_limits<float>::min());
  constants.insert(constants.end(),
                   {StridesAsUint4(desc.actual_output()), int64_t{desc.per_channel},
                    Float2{desc.gamma, desc.beta}, epsilon, desc.activation});
  normalize.Plan(division.groups, group_size, std::move(constants));
  return InstanceNorm(desc, std::move(measure), std::move(normalize), std::move(partial));
}

absl::Status InstanceNorm::Run(const Buffer& input, const Buffer& output, const Buffer& gamma,
                               const Buffer& beta) const {
  const Buffer& result = output.present() || desc_.output.described() ? output : input;
  const TensorDesc per_channel =
      desc_.per_channel ? TensorDesc{DataType::kF32, {desc_.input.channels()}} : TensorDesc{};
  SPOTTER_RETURN_IF_ERROR(CheckOperands(measure_.device(),
                                        {"output", result, desc_.actual_output()},
                                        {{"input", input, desc_.input, /*may_be_output=*/true},
                                         {"gamma", gamma, per_channel},
                                         {"beta", beta, per_channel}}));
  SPOTTER_ASSIGN_OR_RETURN(const Buffer partial,
                           partial_.Batch(result.frames(), partial_.size() / kMaxFrames));
  return Kernel::Enqueue(
      {{measure_, {input, partial}}, {normalize_, {input, partial, result, gamma, beta}}});
}

}  // namespace spotter::opencl
