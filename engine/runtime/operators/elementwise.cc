#include "engine/runtime/operators/factories.h"

namespace spotter::operators {
namespace {

// Elementwise operators keep their input's layout, whatever it is.
absl::StatusOr<View> NewOutputLike(PlanBuilder& builder, const View& model, DataType type,
                                   const Shape& shape) {
  return builder.NewOutput(type, shape, [&](const Shape&) {
    return model.shape == shape ? StridesLike(model, shape) : DenseStrides(shape);
  });
}

}  // namespace

absl::StatusOr<Operator> Activate(NodeReader& reader, cpu::Isa /*isa*/) {
  return [activation = ReadActivation(reader).value()](PlanBuilder& builder) -> absl::Status {
    const View input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             NewOutputLike(builder, input, input.type, input.shape));
    return builder.EmitCopy(input, output, activation);
  };
}

absl::StatusOr<Operator> Arithmetic(NodeReader& reader, cpu::Isa /*isa*/) {
  using enum ElementwiseOp;
  const std::string& name = reader.node().op;
  const ElementwiseOp op = name == "Add"   ? kAdd
                           : name == "Sub" ? kSubtract
                           : name == "Mul" ? kMultiply
                                           : kDivide;
  return [op](PlanBuilder& builder) -> absl::Status {
    const View a = builder.Input(0);
    const View b = builder.Input(1);
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape, BroadcastShape(a.shape, b.shape));
    const View& model = a.shape != shape || (a.is_constant() && b.shape == shape) ? b : a;
    SPOTTER_ASSIGN_OR_RETURN(const View output, NewOutputLike(builder, model, a.type, shape));
    return builder.EmitElementwise(op, a, b, output, builder.node().activation);
  };
}

absl::StatusOr<Operator> Cast(NodeReader& reader, cpu::Isa /*isa*/) {
  // Both apply only to 8-bit float types.
  reader.Ignore("saturate");
  reader.Ignore("round_mode");
  const std::optional<DataType> type = reader.Find<DataType>("to");
  if (!type) return Invalid("attribute to is missing");
  return [type = *type](PlanBuilder& builder) -> absl::Status {
    const View input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const View output, NewOutputLike(builder, input, type, input.shape));
    return builder.EmitCopy(input, output);
  };
}

}  // namespace spotter::operators
