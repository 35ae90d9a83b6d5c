#pragma once

#include <initializer_list>

#include "kernels/opencl/buffer.h"
#include "kernels/tensor.h"

namespace spotter::opencl {

struct Operand {
  absl::string_view name;
  const Buffer& buffer;
  const TensorDesc& tensor;
  // Each element is read only by the work-item that writes the same element of the output.
  bool may_be_output = false;
};

// The kernels take F16 wherever a description takes F32, so they validate this in its place.
inline DataType Widened(DataType type) { return type == DataType::kF16 ? DataType::kF32 : type; }

// The buffer is on `device`, aligned for `type`, and has `count` elements or more.
absl::Status CheckBuffer(const Device& device, absl::string_view name, const Buffer& buffer,
                         DataType type, int64_t count);

// Each input is no batch, or one as long as the output.
absl::Status CheckFrames(const Buffer& output, std::initializer_list<Buffer> inputs);

// There is a buffer for exactly the described tensors. Each is on `device`, aligned and large
// enough, and writing the output damages no input.
absl::Status CheckOperands(const Device& device, const Operand& output,
                           std::initializer_list<Operand> inputs);

}  // namespace spotter::opencl
