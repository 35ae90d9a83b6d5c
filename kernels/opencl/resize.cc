#include "kernels/opencl/resize.h"

#include <algorithm>

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kResizeSource =
#include "resize.cl.inc"
    ;

// A work-item's rows share the divisions that locate it.
constexpr int64_t kRows = 4;

// As in the .cl file.
struct ResizeTaps {
  uint32_t first;
  uint32_t second;
  float weight;
};

// Positions are worked out here in whole numbers: a device's floats would miss on a long axis.
void AppendAxis(bool linear, int64_t from, int64_t to, int64_t stride,
                std::vector<ResizeTaps>& taps) {
  const int64_t unit = 2 * to;
  for (int64_t o = 0; o < to; ++o) {
    const int64_t position = linear ? std::max<int64_t>((2 * o + 1) * from - to, 0) : 2 * o * from;
    const int64_t first = position / unit;
    taps.push_back({static_cast<uint32_t>(first * stride),
                    static_cast<uint32_t>(std::min(first + 1, from - 1) * stride),
                    static_cast<float>(position % unit) / static_cast<float>(unit)});
  }
}

bool KeepsSize(const ResizeDesc& desc) { return desc.input.extent() == desc.output.extent(); }

}  // namespace

absl::StatusOr<Resize> Resize::Create(const Device& device, const ResizeDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  if (desc.mode != ResizeMode::kNearest && desc.mode != ResizeMode::kLinear) {
    return Unsupported("mode is ", ToString(desc.mode), ", but OpenCL needs nearest or linear");
  }
  const TensorDesc from = AsNhwc(desc.input);
  const TensorDesc to = AsNhwc(desc.output);
  const bool linear = desc.mode == ResizeMode::kLinear && !KeepsSize(desc);
  const int64_t lanes = to.channels() % 4 == 0 ? 4 : 1;
  const std::string options = absl::StrCat(ElementOption(to.type), " -DLINEAR=", linear ? 1 : 0,
                                           " -DLANES=", lanes, " -DROWS=", kRows);
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Build(device, kResizeSource, options, "resize"));

  SPOTTER_ASSIGN_OR_RETURN(const Buffer table, Buffer::Allocate(device, (to.height() + to.width()) *
                                                                            sizeof(ResizeTaps)));
  std::vector<ResizeTaps> taps;
  AppendAxis(linear, from.height(), to.height(), from.width() * from.pitch(), taps);
  AppendAxis(linear, from.width(), to.width(), from.pitch(), taps);
  SPOTTER_RETURN_IF_ERROR(table.Write(taps.data()));

  const int64_t items_per_pixel = to.channels() / lanes;
  const int64_t items = to.batch() * CeilDiv(to.height(), kRows) * to.width() * items_per_pixel;
  kernel.PlanItems(items, {table, items, items_per_pixel, ToUint2(to.extent()),
                           StridesAsUint4(from), StridesAsUint4(to)});
  return Resize(desc, std::move(kernel));
}

absl::Status Resize::Run(const Buffer& input, const Buffer& output) const {
  SPOTTER_RETURN_IF_ERROR(CheckOperands(kernel_.device(), {"output", output, desc_.output},
                                        {{"input", input, desc_.input, KeepsSize(desc_)}}));
  return Kernel::Enqueue({{kernel_, {input, output}}});
}

}  // namespace spotter::opencl
