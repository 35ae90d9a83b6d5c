#include "kernels/opencl/letterbox.h"

#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kLetterboxSource =
#include "letterbox.cl.inc"
    ;

}  // namespace

absl::StatusOr<Letterbox> Letterbox::Create(const Device& device, Extent canvas, DataType type) {
  using enum DataType;
  TensorDesc tensor = {type, {1, 3, canvas.height, canvas.width}, Layout::kNhwc};
  SPOTTER_RETURN_IF_ERROR(CheckTensor("canvas", tensor, {kF32, kF16, kU8}));
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Build(device, kLetterboxSource, "", "letterbox"));
  kernel.PlanItems(tensor.pixels(), {ToUint2(canvas), CodingOf(type)});
  return Letterbox(std::move(tensor), std::move(kernel));
}

absl::Status Letterbox::Run(const Buffer& staged, const Buffer& canvas) const {
  SPOTTER_RETURN_IF_ERROR(CheckOperands(kernel_.device(), {"canvas", canvas, canvas_},
                                        {{"staged", staged, {DataType::kU8, {staged.size()}}}}));
  if ((staged.offset() | staged.frame_stride()) % StagedPicture::kAlignment != 0)
    return Invalid("staged: it must start on a multiple of ", StagedPicture::kAlignment, " bytes");
  return Kernel::Enqueue({{kernel_, {staged, canvas}}});
}

}  // namespace spotter::opencl
