// Operators that fold or scan along axes.

#include <algorithm>

#include "engine/runtime/operators/factories.h"
#include "kernels/element_type.h"

namespace spotter::operators {
namespace {

using enum ElementwiseOp;

Calculator::Result ReduceAs(const std::string& op, const Calculator& calculate, const View& x,
                            const Shape& axes) {
  if (op == "ReduceMax") return calculate.Along(LineOp::kMax, x, axes);
  if (op == "ReduceMin") return calculate.Along(LineOp::kMin, x, axes);
  if (op == "ReduceMean") return calculate.Along(LineOp::kMean, x, axes);
  if (op == "ReduceProd") return calculate.Along(LineOp::kProduct, x, axes);
  if (op == "ReduceSum") return calculate.Along(LineOp::kSum, x, axes);
  if (op == "ReduceL1") return calculate.Along(LineOp::kSum, calculate(kAbs, x), axes);
  const auto squares = calculate.Along(LineOp::kSum, calculate(kMultiply, x, x), axes);
  return op == "ReduceL2" ? calculate(kSqrt, squares) : squares;
}

// Integers wrap around.
template <typename T>
void Accumulate(const LineView& lines, bool exclusive, bool reverse, const T* input, T* output) {
  using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  for (int64_t line = 0; line < lines.outer * lines.inner; ++line) {
    const int64_t first = line / lines.inner * lines.length * lines.inner + line % lines.inner;
    Total total = 0;
    for (int64_t i = 0; i < lines.length; ++i) {
      const int64_t at = first + (reverse ? lines.length - 1 - i : i) * lines.inner;
      const Total before = std::exchange(total, total + ConvertElement<Total>(input[at]));
      output[at] = ConvertElement<T>(exclusive ? before : total);
    }
  }
}

}  // namespace

absl::StatusOr<Operator> Reduce(NodeReader& reader, cpu::Isa /*isa*/) {
  return [attribute = reader.Find<Shape>("axes"), keeps = reader.Int("keepdims", 1) != 0,
          none_is_all =
              reader.Int("noop_with_empty_axes", 0) == 0](PlanBuilder& builder) -> absl::Status {
    const View& input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1, attribute));
    SPOTTER_ASSIGN_OR_RETURN(Shape axes, ResolveAxes(given.value_or(Shape()), input.rank()));
    if (axes.empty() && none_is_all) axes = AllAxes(input.rank());
    const Calculator calculate(builder);
    const Calculator::Result result = ReduceAs(builder.node().op, calculate, input, axes);
    Shape rest;
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      if (!std::ranges::contains(axes, axis)) rest.push_back(input.shape[axis]);
    }
    return builder.SetOutput(keeps ? result : calculate.Reshape(result, rest));
  };
}

absl::StatusOr<Operator> Softmax(NodeReader& reader, cpu::Isa /*isa*/) {
  // Before opset 13 it runs over all axes from the given one on.
  const bool to_the_end = reader.opset() < 13;
  return [to_the_end,
          given = reader.Int("axis", to_the_end ? 1 : -1)](PlanBuilder& builder) -> absl::Status {
    const View& x = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, x.rank()));
    Shape axes = {axis};
    while (to_the_end && axes.back() + 1 < x.rank()) axes.push_back(axes.back() + 1);
    const Calculator calculate(builder);
    if (builder.node().op == "Softmax")
      return builder.SetOutput(calculate.Along(LineOp::kSoftmax, x, axes));
    const auto shifted = calculate(kSubtract, x, calculate.Along(LineOp::kMax, x, axes));
    const auto sum = calculate.Along(LineOp::kSum, calculate(kExp, shifted), axes);
    return calculate.Output(kSubtract, shifted, calculate(kLog, sum));
  };
}

absl::StatusOr<Operator> CumSum(NodeReader& reader, cpu::Isa /*isa*/) {
  return [exclusive = reader.Int("exclusive", 0) != 0,
          reverse = reader.Int("reverse", 0) != 0](PlanBuilder& builder) -> absl::Status {
    const View& input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1));
    SPOTTER_ASSIGN_OR_RETURN(const Shape axes, ResolveAxes(given.value(), input.rank()));
    if (axes.size() != 1) return Invalid("it needs one axis");
    SPOTTER_ASSIGN_OR_RETURN(const LineView lines, Calculator(builder).Lines(input, axes, false));
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewTemporary(input.type, input.shape, [&](const Shape& shape) {
                               return lines.StridesFor(shape);
                             }));
    SPOTTER_RETURN_IF_ERROR(builder.SetOutput(output));
    return builder.Emit({lines.view}, output,
                        [=](cpu::Context& /*context*/, const Step::Inputs& in, void* out) {
                          WithElementType(lines.view.type, [&]<typename T>(T) {
                            Accumulate(lines, exclusive, reverse, static_cast<const T*>(in[0]),
                                       static_cast<T*>(out));
                          });
                          return absl::OkStatus();
                        });
  };
}

}  // namespace spotter::operators
