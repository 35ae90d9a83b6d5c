#include "kernels/resize.h"

namespace spotter {
namespace {

bool Offers(Layout layout, ResizeMode mode) {
  return layout == Layout::kNhwc || mode == ResizeMode::kNearest || mode == ResizeMode::kLinear ||
         (layout == Layout::kNchw && mode == ResizeMode::kCubic);
}

absl::Status CheckResizable(absl::string_view name, const TensorDesc& tensor) {
  const bool blocked = tensor.layout == Layout::kNchw44 || tensor.layout == Layout::kNchw88;
  const auto check = blocked ? CheckTensor : CheckPicture;
  return check(name, tensor, {DataType::kU8, DataType::kF32, DataType::kF16});
}

}  // namespace

absl::Status Validate(const ResizeDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(CheckResizable("input", desc.input));
  SPOTTER_RETURN_IF_ERROR(CheckResizable("output", desc.output));
  Shape shape = desc.input.shape;
  shape[2] = desc.output.height();
  shape[3] = desc.output.width();
  SPOTTER_RETURN_IF_ERROR(CheckLike("output", desc.output, desc.input, shape));
  if (!Offers(desc.input.layout, desc.mode)) {
    return Invalid("mode is ", ToString(desc.mode), ", which ", ToString(desc.input.layout),
                   " does not have");
  }
  return absl::OkStatus();
}

absl::string_view ToString(ResizeMode mode) {
  constexpr absl::string_view kNames[] = {"nearest", "linear", "area", "cubic", "lanczos4"};
  return kNames[static_cast<int>(mode)];
}

TensorDesc AsNhwc(const TensorDesc& tensor) {
  if (tensor.layout == Layout::kNhwc) return tensor;
  const int64_t channels = tensor.layout == Layout::kNchw ? 1 : tensor.shape.back();
  return {tensor.type,
          {tensor.batch() * tensor.channels(), channels, tensor.height(), tensor.width()},
          Layout::kNhwc};
}

}  // namespace spotter
