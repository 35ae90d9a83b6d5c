#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

absl::Status CheckOperand(const Device& device, const Operand& operand) {
  const TensorDesc& tensor = operand.tensor;
  if (tensor.described()) {
    return CheckBuffer(device, operand.name, operand.buffer, tensor.type,
                       ByteSize(tensor) / SizeOf(tensor.type));
  }
  if (!operand.buffer.present()) return absl::OkStatus();
  return Invalid(operand.name, ": there is a buffer, but the description has no use for it");
}

// Bytes from one pixel to the next, or 0 if the pixels are not stored whole.
int64_t PixelBytes(const TensorDesc& tensor) {
  return tensor.layout == Layout::kNhwc ? tensor.pitch() * SizeOf(tensor.type) : 0;
}

// No byte belongs to both. `first` does not start after `second`.
bool Disjoint(const Operand& first, const Operand& second) {
  const int64_t distance = second.buffer.offset() - first.buffer.offset();
  if (distance >= ByteSize(first.tensor)) return true;
  // They may still be different channels of one wider tensor.
  const int64_t pixel = PixelBytes(first.tensor);
  if (pixel == 0 || pixel != PixelBytes(second.tensor)) return false;
  const auto used = [](const TensorDesc& tensor) {
    return tensor.channels() * SizeOf(tensor.type);
  };
  return distance % pixel >= used(first.tensor) && distance % pixel + used(second.tensor) <= pixel;
}

bool Damages(const Operand& output, const Operand& input) {
  if (!input.buffer.SharesAllocationWith(output.buffer)) return false;
  if (input.buffer.offset() == output.buffer.offset()) {
    return !input.may_be_output || PixelBytes(input.tensor) != PixelBytes(output.tensor);
  }
  return input.buffer.offset() < output.buffer.offset() ? !Disjoint(input, output)
                                                        : !Disjoint(output, input);
}

}  // namespace

absl::Status CheckBuffer(const Device& device, absl::string_view name, const Buffer& buffer,
                         DataType type, int64_t count) {
  if (!buffer.present()) return Invalid(name, ": the buffer is missing");
  if (!buffer.IsOn(device)) return Invalid(name, ": the buffer belongs to another Device");
  const int64_t size = SizeOf(type);
  if (buffer.size() < count * size)
    return Invalid(name, ": the buffer has ", buffer.size(), " bytes, but needs ", count * size);
  if (buffer.offset() % size != 0 || buffer.frame_stride() % size != 0)
    return Invalid(name, ": offset ", buffer.offset(), " is not aligned for ", ToString(type));
  return absl::OkStatus();
}

absl::Status CheckFrames(const Buffer& output, std::initializer_list<Buffer> inputs) {
  for (const Buffer& input : inputs) {
    if (input.frames() != 1 && input.frames() != output.frames())
      return Invalid("an input has ", input.frames(), " frames, but the output ", output.frames());
  }
  return absl::OkStatus();
}

absl::Status CheckOperands(const Device& device, const Operand& output,
                           std::initializer_list<Operand> inputs) {
  SPOTTER_RETURN_IF_ERROR(CheckOperand(device, output));
  for (const Operand& input : inputs) {
    SPOTTER_RETURN_IF_ERROR(CheckOperand(device, input));
    SPOTTER_RETURN_IF_ERROR(CheckFrames(output.buffer, {input.buffer}));
    if (Damages(output, input)) return Invalid(input.name, ": the buffer overlaps ", output.name);
  }
  return absl::OkStatus();
}

}  // namespace spotter::opencl
