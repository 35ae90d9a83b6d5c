#include "engine/runtime/calculator.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/lines.h"

namespace spotter {
namespace {

// What a reduction of nothing gives.
double Neutral(LineOp op, DataType type) {
  if (op == LineOp::kMax) return type == DataType::kBool ? 0 : -INFINITY;
  if (op == LineOp::kMin) return INFINITY;
  return op == LineOp::kProduct ? 1 : op == LineOp::kMean ? NAN : 0;
}

}  // namespace

Calculator::Result Calculator::Compute(ElementwiseOp op, const Result& a, const Result& b,
                                       const Activation& activation, bool is_output) const {
  SPOTTER_RETURN_IF_ERROR(a.status());
  SPOTTER_RETURN_IF_ERROR(b.status());
  if (a->value_type() != b->value_type()) {
    return Invalid("its operands are ", ToString(a->value_type()), " and ",
                   ToString(b->value_type()), ", but must have one type");
  }
  SPOTTER_ASSIGN_OR_RETURN(const Shape shape, BroadcastShape(a->shape, b->shape));
  const View& model = a->shape != shape || (a->is_constant() && b->shape == shape) ? *b : *a;
  const auto strides = [&](const Shape&) {
    return model.shape == shape ? StridesLike(model, shape) : DenseStrides(shape);
  };
  const DataType type = IsComparison(op) ? DataType::kBool : a->value_type();
  SPOTTER_ASSIGN_OR_RETURN(
      View result,
      !is_output ? builder_.Allocate(type, shape, strides, a->is_constant() && b->is_constant())
      : TakesActivation(op) ? builder_.NewStoredOutput(type, shape, strides)
                            : builder_.NewOutput(type, shape, strides));
  SPOTTER_RETURN_IF_ERROR(builder_.EmitElementwise(op, *a, *b, result, activation));
  return result;
}

Calculator::Result Calculator::operator()(ElementwiseOp op, const Result& a, const Result& b,
                                          const Activation& activation) const {
  return Compute(op, a, b, activation, /*is_output=*/false);
}

Calculator::Result Calculator::operator()(ElementwiseOp op, const Result& a, double b,
                                          const Activation& activation) const {
  return a.ok() ? (*this)(op, a, ScalarView(a->value_type(), b), activation) : a;
}

absl::Status Calculator::Output(ElementwiseOp op, const Result& a, const Result& b,
                                const Activation& activation) const {
  return Compute(op, a, b, activation, /*is_output=*/true).status();
}

Calculator::Result Calculator::Cast(const Result& a, DataType type) const {
  if (!a.ok() || a->type == type) return a;
  SPOTTER_ASSIGN_OR_RETURN(
      View result, builder_.Allocate(
                       type, a->shape, [&](const Shape& shape) { return StridesLike(*a, shape); },
                       a->is_constant()));
  SPOTTER_RETURN_IF_ERROR(builder_.EmitCopy(*a, result));
  return result;
}

Calculator::Result Calculator::Reshape(const Result& a, const Shape& shape) const {
  return a.ok() ? builder_.Reshaped(*a, shape) : a;
}

absl::StatusOr<LineView> Calculator::Lines(const View& view, const Shape& axes,
                                           bool innermost) const {
  const auto chosen = [&](int64_t axis) { return std::ranges::contains(axes, axis); };
  LineView lines = {.order = AxisOrder(view)};
  // False if another axis lies among or, where that is ruled out, inside the chosen ones.
  const auto measure = [&] {
    lines.outer = lines.length = lines.inner = 1;
    for (const int64_t axis : lines.order) {
      if (view.shape[axis] == 1) continue;
      if (chosen(axis) && lines.inner != 1) return false;
      (chosen(axis)        ? lines.length
       : lines.length == 1 ? lines.outer
                           : lines.inner) *= view.shape[axis];
    }
    return !innermost || lines.inner == 1;
  };
  if (!measure()) {
    std::ranges::stable_partition(lines.order, std::not_fn(chosen));
    measure();
  }
  SPOTTER_ASSIGN_OR_RETURN(lines.view, builder_.Arranged(view, [&](const Shape& shape) {
    return lines.StridesFor(shape);
  }));
  return lines;
}

Calculator::Result Calculator::Along(LineOp op, const Result& a, const Shape& axes) const {
  SPOTTER_RETURN_IF_ERROR(a.status());
  Shape shape = a->shape;
  if (op != LineOp::kSoftmax) {
    for (const int64_t axis : axes) shape[axis] = 1;
  }
  if (a->size() == 0) {
    SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
    return ScalarView(a->type, Neutral(op, a->type)).Broadcast(shape);
  }
  SPOTTER_ASSIGN_OR_RETURN(const LineView lines, Lines(*a, axes, op == LineOp::kSoftmax));
  SPOTTER_ASSIGN_OR_RETURN(
      View result,
      builder_.Allocate(
          a->type, shape, [&](const Shape&) { return lines.StridesFor(shape); }, a->is_constant()));
  const LinesDesc desc = {op, a->type, lines.outer, lines.length, lines.inner};
  SPOTTER_ASSIGN_OR_RETURN(const auto kernel, cpu::Lines::Create(desc, builder_.isa()));
  SPOTTER_RETURN_IF_ERROR(builder_.Emit(
      {lines.view}, result,
      [kernel](cpu::Context& context, const Step::Inputs& in, void* out) {
        return kernel.Run(context, in[0], out);
      },
      {.other = a->size()}, KernelDesc{desc}));
  return result;
}

}  // namespace spotter
