#include <algorithm>

#include <absl/strings/match.h>

#include "engine/runtime/operators/factories.h"
#include "kernels/cpu/pooling.h"

namespace spotter::operators {
namespace {

struct PoolRule {
  absl::Status operator()(PlanBuilder& builder) const {
    SPOTTER_ASSIGN_OR_RETURN(const View input, builder.Nhwc(builder.Input(0)));
    PoolingDesc desc = {.input = *input.AsNhwc(), .mode = mode};
    desc.kernel = kernel.value_or(desc.input.extent());
    SPOTTER_ASSIGN_OR_RETURN(desc.window, rule.Resolve(desc.kernel, desc.input.extent()));
    if (round_up) SPOTTER_RETURN_IF_ERROR(PadForLastWindow(desc));
    SPOTTER_ASSIGN_OR_RETURN(const Extent extent,
                             OutputExtent(desc.window, desc.kernel, desc.input.extent()));
    SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewOutput(DataType::kF32,
                                                                  {input.shape[0], input.shape[1],
                                                                   extent.height, extent.width},
                                                                  NhwcStrides));
    desc.output = *output.AsNhwc();
    return EmitUnary(builder, cpu::Pooling::Create(desc, builder.isa()), input, output);
  }

  // ceil_mode adds a window that overhangs the end, provided that it starts inside the input.
  static absl::Status PadForLastWindow(PoolingDesc& desc) {
    Window& window = desc.window;
    for (const auto axis : {&Extent::height, &Extent::width}) {
      const int64_t end = window.pad_before.*axis + desc.input.extent().*axis;
      const int64_t room = end + window.pad_after.*axis - desc.kernel.*axis;
      const int64_t last_start = RoundUp(std::max<int64_t>(room, 0), window.stride.*axis);
      if (last_start == room || last_start >= end) continue;
      if (desc.mode == PoolingMode::kAverageWithPadding)
        return Unsupported("ceil_mode with count_include_pad is not supported");
      window.pad_after.*axis += last_start - room;
    }
    return absl::OkStatus();
  }

  PoolingMode mode = PoolingMode::kMax;
  std::optional<Extent> kernel;  // Empty covers the whole input.
  WindowRule rule;
  bool round_up = false;
};

}  // namespace

absl::StatusOr<Operator> Pool(NodeReader& reader, cpu::Isa /*isa*/) {
  const std::string& op = reader.node().op;
  PoolRule pool;
  if (absl::EndsWith(op, "AveragePool")) {
    pool.mode = reader.Int("count_include_pad", 0) != 0 ? PoolingMode::kAverageWithPadding
                                                        : PoolingMode::kAverage;
  }
  if (absl::StartsWith(op, "Global")) return pool;
  reader.Ignore("storage_order");  // Of the indices, which are refused.
  const Shape kernel = reader.Ints("kernel_shape", {0, 0});
  pool.kernel = {kernel[0], kernel[1]};
  pool.rule = WindowRule::Read(reader);
  pool.round_up = reader.Int("ceil_mode", 0) != 0;
  if (pool.round_up && reader.Text("auto_pad", "") == "VALID")
    return Unsupported("ceil_mode with auto_pad VALID is not supported");
  return pool;
}

}  // namespace spotter::operators
