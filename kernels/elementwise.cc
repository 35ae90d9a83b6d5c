#include "kernels/elementwise.h"

namespace spotter {

absl::Status Validate(const ElementwiseDesc& desc) {
  using enum DataType;
  const auto check = [&](absl::string_view name, const Strided& operand,
                         std::initializer_list<DataType> types) {
    if (operand.strides.size() != desc.shape.size()) {
      return Invalid(name, ": strides ", ToString(operand.strides), " do not fit shape ",
                     ToString(desc.shape));
    }
    return CheckTensor(name, {operand.type, desc.shape}, types);
  };
  if (desc.op == ElementwiseOp::kCopy && desc.activation == Activation{}) {
    SPOTTER_RETURN_IF_ERROR(check("a", desc.a, {desc.a.type}));
    return check("output", desc.output, {desc.output.type});
  }
  SPOTTER_RETURN_IF_ERROR(desc.activation == Activation{} ? check("a", desc.a, {kF32, kS32, kS64})
                                                          : check("a", desc.a, {kF32}));
  if (desc.op != ElementwiseOp::kCopy) SPOTTER_RETURN_IF_ERROR(check("b", desc.b, {desc.a.type}));
  return check("output", desc.output, {desc.a.type});
}

}  // namespace spotter
