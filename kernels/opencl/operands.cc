#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

absl::Status CheckBuffer(const Device& device, const Buffer& buffer, const TensorDesc& tensor) {
  if (!tensor.described()) {
    return buffer.present() ? Invalid("there is a buffer, but the description has no use for it")
                            : absl::OkStatus();
  }
  if (!buffer.present()) return Invalid("the buffer is missing");
  if (!buffer.IsOn(device)) return Invalid("the buffer belongs to another Device");
  if (buffer.size() < ByteSize(tensor)) {
    return Invalid("the buffer has ", buffer.size(), " bytes, but needs ", ByteSize(tensor));
  }
  if (buffer.offset() % SizeOf(tensor.type) != 0) {
    return Invalid("offset ", buffer.offset(), " is not aligned for ", ToString(tensor.type));
  }
  return absl::OkStatus();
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

absl::Status CheckOperands(const Device& device, const Operand& output,
                           std::initializer_list<Operand> inputs) {
  SPOTTER_RETURN_IF_ERROR(Within(output.name, CheckBuffer(device, output.buffer, output.tensor)));
  for (const Operand& input : inputs) {
    SPOTTER_RETURN_IF_ERROR(Within(input.name, CheckBuffer(device, input.buffer, input.tensor)));
    if (Damages(output, input)) return Invalid(input.name, ": the buffer overlaps ", output.name);
  }
  return absl::OkStatus();
}

}  // namespace spotter::opencl
