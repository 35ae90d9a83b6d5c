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

// There is a buffer for exactly the described tensors. Each is on `device`, aligned and large
// enough, and writing the output damages no input.
absl::Status CheckOperands(const Device& device, const Operand& output,
                           std::initializer_list<Operand> inputs);

}  // namespace spotter::opencl
