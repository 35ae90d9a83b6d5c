#include "kernels/opencl/box_transform.h"

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kBoxTransformSource =
#include "move_box.cl.inc"
// Then its user.
#include "box_transform.cl.inc"
    ;

Quantization CodesOf(const TensorDesc& tensor) {
  return IsQuantized(tensor.type) ? tensor.quantization : Quantization{};
}

}  // namespace

absl::StatusOr<BoxTransform> BoxTransform::Create(const Device& device, BoxTransformDesc desc) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  desc.output = {.type = desc.boxes.type, .shape = desc.deltas.shape};
  SPOTTER_ASSIGN_OR_RETURN(
      Kernel kernel, Kernel::Build(device, kBoxTransformSource, ElementOption(desc.boxes.type),
                                   "transform_boxes"));

  const float box_code = CodesOf(desc.boxes).scale;
  const Quantization deltas = CodesOf(desc.deltas);
  Float4 delta_scale = desc.weights;
  for (float& weight : delta_scale) weight = deltas.scale / weight;
  const float correction = desc.correct_transform_coords ? 1 : 0;
  const int64_t count = desc.box_count() * desc.class_count();
  kernel.PlanItems(
      count, {count, desc.class_count(), box_code / desc.scale, static_cast<float>(deltas.zero),
              delta_scale, desc.max_log_growth, Float4{0, 0, correction, correction},
              Float4{desc.last_x(), desc.last_y(), desc.last_x(), desc.last_y()},
              (desc.apply_scale ? desc.scale : 1) / box_code});
  return BoxTransform(std::move(desc), std::move(kernel));
}

absl::Status BoxTransform::Run(const Buffer& boxes, const Buffer& deltas,
                               const Buffer& output) const {
  const bool same_type = desc_.deltas.type == desc_.output.type;
  SPOTTER_RETURN_IF_ERROR(
      CheckOperands(kernel_.device(), {"output", output, desc_.output},
                    {{"boxes", boxes, desc_.boxes}, {"deltas", deltas, desc_.deltas, same_type}}));
  return Kernel::Enqueue({{kernel_, {boxes, deltas, output}}});
}

}  // namespace spotter::opencl
