#include <cmath>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::reference {

void Elementwise(const ElementwiseDesc& desc, const void* a, const void* b, void* output) {
  const bool whole = desc.output.type != DataType::kF32 && desc.output.type != DataType::kF16;
  for (int64_t index = 0; index < ElementCount(desc.shape); ++index) {
    const auto offset = [&](const Strided& operand) {
      int64_t sum = 0;
      for (int64_t axis = std::ssize(desc.shape) - 1, rest = index; axis >= 0;
           rest /= desc.shape[axis--]) {
        sum += rest % desc.shape[axis] * operand.strides[axis];
      }
      return sum;
    };
    double value = Read(desc.a.type, a, offset(desc.a));
    if (desc.op != ElementwiseOp::kCopy) {
      const double other = Read(desc.b.type, b, offset(desc.b));
      if (desc.op == ElementwiseOp::kAdd) value += other;
      if (desc.op == ElementwiseOp::kSubtract) value -= other;
      if (desc.op == ElementwiseOp::kMultiply) value *= other;
      if (desc.op == ElementwiseOp::kDivide) value /= other;
    }
    Write(desc.output.type, output, offset(desc.output),
          whole ? std::trunc(value) : Activate(desc.activation, value));
  }
}

}  // namespace spotter::reference
