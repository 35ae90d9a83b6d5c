#pragma once

#include <utility>

#include "kernels/elementwise.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

// The elements that a strided operand touches, counted from its first. That is not the lowest, if a
// stride is negative.
struct Reach {
  Reach(const Shape& shape, const Shape& strides);

  int64_t lowest = 0;
  int64_t count = 1;
};

// Arithmetic and the usual functions on F32, F16 and QASYMM8, and copies of U8.
class Elementwise {
 public:
  static absl::Status Check(const ElementwiseDesc& desc);
  static absl::StatusOr<Elementwise> Create(const Device& device, const ElementwiseDesc& desc);

  // Queues the work. Each buffer holds its operand's Reach. `b` is not read by a unary operation.
  absl::Status Run(const Buffer& a, const Buffer& b, const Buffer& output) const;

 private:
  Elementwise(ElementwiseDesc desc, Kernel kernel)
      : desc_(std::move(desc)), kernel_(std::move(kernel)) {}

  ElementwiseDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
