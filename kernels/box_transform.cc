#include "kernels/box_transform.h"

#include <cmath>

namespace spotter {
namespace {

constexpr Quantization kEighthsOfPixels = {.scale = 0.125f, .zero = 0};

float LastPixel(float image_size, float scale) { return std::floor(image_size / scale + 0.5f) - 1; }

absl::Status CheckRows(absl::string_view name, const TensorDesc& tensor,
                       std::initializer_list<DataType> types) {
  SPOTTER_RETURN_IF_ERROR(CheckTensor(name, tensor, types));
  if (tensor.shape.empty() || tensor.shape.size() > 2) {
    return Invalid(name, ": shape is ", ToString(tensor.shape), ", but must have rank 1 or 2");
  }
  if (tensor.type == DataType::kQAsymm16 && tensor.quantization != kEighthsOfPixels) {
    return Invalid(name, ": scale is ", tensor.quantization.scale, " and zero ",
                   tensor.quantization.zero, ", but QASYMM16 needs 0.125 and 0");
  }
  return absl::OkStatus();
}

absl::Status CheckTensors(const BoxTransformDesc& desc) {
  using enum DataType;
  SPOTTER_RETURN_IF_ERROR(CheckRows("boxes", desc.boxes, {kF32, kF16, kQAsymm16}));
  const DataType type = desc.boxes.type;
  SPOTTER_RETURN_IF_ERROR(CheckRows("deltas", desc.deltas, {type == kQAsymm16 ? kQAsymm8 : type}));
  const Shape& deltas = desc.deltas.shape;
  if (desc.boxes.shape.back() != 4) {
    return Invalid("boxes: shape is ", ToString(desc.boxes.shape), ", but rows must hold 4 values");
  }
  if (deltas.back() % 4 != 0) {
    return Invalid("deltas: shape is ", ToString(deltas), ", but rows must hold a multiple of 4");
  }
  if (ElementCount(deltas) / deltas.back() != desc.box_count()) {
    return Invalid("deltas: shape is ", ToString(deltas), ", but there are ", desc.box_count(),
                   " boxes");
  }
  if (!desc.output.described()) return absl::OkStatus();
  SPOTTER_RETURN_IF_ERROR(CheckRows("output", desc.output, {type}));
  return CheckLike("output", desc.output, desc.boxes, deltas);
}

}  // namespace

float BoxTransformDesc::last_x() const { return LastPixel(image_width, scale); }
float BoxTransformDesc::last_y() const { return LastPixel(image_height, scale); }

absl::Status Validate(const BoxTransformDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(CheckTensors(desc));
  if (!std::isnormal(desc.scale) || desc.scale < 0) {
    return Invalid("scale is ", desc.scale, ", but must be positive");
  }
  if (!(desc.last_x() >= 0 && desc.last_y() >= 0)) {
    return Invalid("image_width and image_height are ", desc.image_width, " and ",
                   desc.image_height, ", less than one pixel at scale ", desc.scale);
  }
  for (const float weight : desc.weights) {
    if (!std::isnormal(weight)) return Invalid("weights holds ", weight, ", which cannot divide");
  }
  if (std::isnan(desc.max_log_growth)) return Invalid("max_log_growth is NaN");
  return absl::OkStatus();
}

}  // namespace spotter
