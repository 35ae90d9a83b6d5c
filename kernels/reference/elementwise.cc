#include <cmath>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::reference {

void Elementwise(const ElementwiseDesc& desc, const void* a, const void* b, void* output) {
  const auto tensor = [](const Strided& operand) {
    return TensorDesc{.type = operand.type, .quantization = operand.quantization};
  };
  const bool whole = !IsFloat(desc.output.type) && !IsQuantized(desc.output.type);
  for (int64_t index = 0; index < ElementCount(desc.shape); ++index) {
    const auto offset = [&](const Strided& operand) {
      int64_t sum = 0;
      for (int64_t axis = std::ssize(desc.shape) - 1, rest = index; axis >= 0;
           rest /= desc.shape[axis--]) {
        sum += rest % desc.shape[axis] * operand.strides[axis];
      }
      return sum;
    };
    const double other = IsUnary(desc.op) ? 0 : ReadReal(tensor(desc.b), b, offset(desc.b));
    if (desc.op == ElementwiseOp::kCopyIf && other == 0) continue;
    const double value = Apply(desc.op, ReadReal(tensor(desc.a), a, offset(desc.a)), other);
    WriteReal(tensor(desc.output), output, offset(desc.output),
              whole ? std::trunc(value) : Activate(desc.activation, value));
  }
}

}  // namespace spotter::reference
