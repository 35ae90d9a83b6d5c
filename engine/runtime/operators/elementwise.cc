// Operators that work on each element alone. They keep their input's layout, whatever it is.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/runtime/operators/factories.h"

namespace spotter::operators {
namespace {

using enum ElementwiseOp;

ElementwiseOp OpNamed(absl::string_view name) {
  constexpr std::pair<absl::string_view, ElementwiseOp> kOps[] = {
      {"Abs", kAbs},           {"Add", kAdd},
      {"And", kMin},           {"Ceil", kCeil},
      {"Cos", kCos},           {"Div", kDivide},
      {"Equal", kEqual},       {"Erf", kErf},
      {"Exp", kExp},           {"Floor", kFloor},
      {"Greater", kLess},      {"GreaterOrEqual", kLessOrEqual},
      {"Less", kLess},         {"LessOrEqual", kLessOrEqual},
      {"Log", kLog},           {"Max", kMax},
      {"Mean", kAdd},          {"Min", kMin},
      {"Mul", kMultiply},      {"Or", kMax},
      {"PRelu", kPRelu},       {"Round", kRound},
      {"Sign", kSign},         {"Sin", kSin},
      {"Softplus", kSoftplus}, {"Sqrt", kSqrt},
      {"Sub", kSubtract},      {"Sum", kAdd},
      {"Tanh", kTanh}};
  return std::ranges::find(kOps, name, &std::pair<absl::string_view, ElementwiseOp>::first)->second;
}

// An operator whose output is formula(calculator, its first input).
template <typename Formula>
Operator Computing(Formula formula) {
  return [formula](PlanBuilder& builder) {
    return builder.SetOutput(formula(Calculator(builder), builder.Input(0)));
  };
}

Operator Activating(const Activation& activation) {
  return [activation](PlanBuilder& builder) {
    return Calculator(builder).Output(kCopy, builder.Input(0), builder.Input(0), activation);
  };
}

}  // namespace

absl::StatusOr<double> ReadScalar(PlanBuilder& builder, size_t input, double fallback) {
  if (!builder.HasInput(input)) return fallback;
  if (builder.Input(input).size() != 1) {
    return Invalid("input ", input, " is ", ToString(builder.Input(input).shape),
                   ", but must be one value");
  }
  SPOTTER_ASSIGN_OR_RETURN(const auto tensor, builder.Evaluate(builder.Input(input)));
  return *tensor->As(DataType::kF64).data<double>();
}

absl::StatusOr<Operator> Activate(NodeReader& reader, cpu::Isa /*isa*/) {
  return Activating(ReadActivation(reader).value());
}

absl::StatusOr<Operator> Clip(NodeReader& reader, cpu::Isa /*isa*/) {
  return [activation = ReadActivation(reader)](PlanBuilder& builder) -> absl::Status {
    if (activation && builder.Input(0).value_type() == DataType::kF32)
      return Activating(*activation)(builder);
    if (!builder.node().attributes.empty()) return Unsupported("bounds as attributes need F32");
    const Calculator calculate(builder);
    Calculator::Result result = builder.Input(0);
    if (builder.HasInput(1)) result = calculate(kMax, result, builder.Input(1));
    if (builder.HasInput(2)) result = calculate(kMin, result, builder.Input(2));
    return builder.SetOutput(result);
  };
}

absl::StatusOr<Operator> Swish(NodeReader& reader, cpu::Isa /*isa*/) {
  if (const std::optional<Activation> activation = ReadActivation(reader))
    return Activating(*activation);
  return Computing([alpha = reader.Float("alpha", 1)](const Calculator& calculate, const View& x) {
    return calculate(kMultiply, x, calculate(kMultiply, x, alpha, {Activation::Kind::kSigmoid}));
  });
}

absl::StatusOr<Operator> Gelu(NodeReader& reader, cpu::Isa /*isa*/) {
  if (const std::optional<Activation> activation = ReadActivation(reader))
    return Activating(*activation);
  // The approximation's (1 + tanh(u)) / 2 is sigmoid(2u).
  return Computing([](const Calculator& calculate, const View& x) {
    const double slope = 2 * std::sqrt(2 / std::numbers::pi);
    const auto cubic = calculate(kMultiply, calculate(kMultiply, x, x), 0.044715 * slope);
    return calculate(
        kMultiply, x,
        calculate(kMultiply, calculate(kAdd, cubic, slope), x, {Activation::Kind::kSigmoid}));
  });
}

absl::StatusOr<Operator> Elu(NodeReader& reader, cpu::Isa /*isa*/) {
  return Computing([alpha = reader.Float("alpha", 1)](const Calculator& calculate, const View& x) {
    const auto below = calculate(kSubtract, calculate(kExp, calculate(kMin, x, 0)), 1);
    return calculate(kAdd, calculate(kMax, x, 0), calculate(kMultiply, below, alpha));
  });
}

absl::StatusOr<Operator> Function(NodeReader& reader, cpu::Isa /*isa*/) {
  return [op = OpNamed(reader.node().op)](PlanBuilder& builder) {
    return Calculator(builder).Output(op, builder.Input(0), builder.Input(0));
  };
}

absl::StatusOr<Operator> Neg(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return Computing([](const Calculator& calculate, const View& x) {
    // Taking from -0 turns the sign of a zero too.
    return calculate(kSubtract, ScalarView(x.type, -0.0), x);
  });
}

absl::StatusOr<Operator> Reciprocal(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return Computing([](const Calculator& calculate, const View& x) {
    return calculate(kDivide, ScalarView(x.type, 1), x);
  });
}

absl::StatusOr<Operator> Not(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return Computing(
      [](const Calculator& calculate, const View& x) { return calculate(kEqual, x, 0); });
}

absl::StatusOr<Operator> IsNaN(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return Computing([](const Calculator& calculate, const View& x) {
    return calculate(kEqual, calculate(kEqual, x, x), 0);
  });
}

absl::StatusOr<Operator> IsInf(NodeReader& reader, cpu::Isa /*isa*/) {
  // Nothing equals NaN.
  const double low = reader.Int("detect_negative", 1) != 0 ? -INFINITY : NAN;
  const double high = reader.Int("detect_positive", 1) != 0 ? INFINITY : NAN;
  return Computing([=](const Calculator& calculate, const View& x) {
    return calculate(kMax, calculate(kEqual, x, low), calculate(kEqual, x, high));
  });
}

absl::StatusOr<Operator> Arithmetic(NodeReader& reader, cpu::Isa /*isa*/) {
  // Before opset 7, PRelu's slopes go by channel and not by the last axis.
  if (reader.node().op == "PRelu" && reader.opset() < 7) return Unsupported("it needs opset 7");
  return [op = OpNamed(reader.node().op)](PlanBuilder& builder) {
    return Calculator(builder).Output(op, builder.Input(0), builder.Input(1),
                                      builder.node().activation);
  };
}

absl::StatusOr<Operator> Compare(NodeReader& reader, cpu::Isa /*isa*/) {
  const std::string& name = reader.node().op;
  return [op = OpNamed(name), first = name.starts_with("Greater") ? 1 : 0](PlanBuilder& builder) {
    return Calculator(builder).Output(op, builder.Input(first), builder.Input(1 - first));
  };
}

absl::StatusOr<Operator> Xor(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) {
    const Calculator calculate(builder);
    return builder.SetOutput(
        calculate(kEqual, calculate(kEqual, builder.Input(0), builder.Input(1)), 0));
  };
}

absl::StatusOr<Operator> Combine(NodeReader& reader, cpu::Isa /*isa*/) {
  return [op = OpNamed(reader.node().op)](PlanBuilder& builder) {
    const Calculator calculate(builder);
    const size_t count = builder.node().inputs.size();
    Calculator::Result total = builder.Input(0);
    for (size_t i = 1; i < count; ++i) total = calculate(op, total, builder.Input(i));
    if (builder.node().op == "Mean") total = calculate(kDivide, total, static_cast<double>(count));
    return builder.SetOutput(total);
  };
}

absl::StatusOr<Operator> Mod(NodeReader& reader, cpu::Isa /*isa*/) {
  return [op = reader.Int("fmod", 0) != 0 ? kRemainder : kModulo](PlanBuilder& builder) {
    return Calculator(builder).Output(op, builder.Input(0), builder.Input(1));
  };
}

absl::StatusOr<Operator> Pow(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) {
    const Calculator calculate(builder);
    const View& base = builder.Input(0);
    const View& exponent = builder.Input(1);
    if (exponent.rank() <= base.rank() && ReadScalar(builder, 1).value_or(0) == 2)
      return calculate.Output(kMultiply, base, base);
    return builder.SetOutput(calculate.Cast(calculate(kPower, calculate.Cast(base, DataType::kF64),
                                                      calculate.Cast(exponent, DataType::kF64)),
                                            base.type));
  };
}

absl::StatusOr<Operator> Where(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) -> absl::Status {
    const View& condition = builder.Input(0);
    const View& chosen = builder.Input(1);
    const View& other = builder.Input(2);
    if (condition.type != DataType::kBool || chosen.type != other.type)
      return Invalid("it needs a BOOL condition, and two operands of one type");
    SPOTTER_ASSIGN_OR_RETURN(Shape shape, BroadcastShape(chosen.shape, other.shape));
    SPOTTER_ASSIGN_OR_RETURN(shape, BroadcastShape(shape, condition.shape));
    SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewOutput(other.type, shape, DenseStrides));
    SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(other, output));
    return builder.EmitElementwise(kCopyIf, chosen, condition, output);
  };
}

absl::StatusOr<Operator> Cast(NodeReader& reader, cpu::Isa /*isa*/) {
  // Both apply only to 8-bit float types.
  reader.Ignore("saturate");
  reader.Ignore("round_mode");
  const std::optional<DataType> type = reader.Find<DataType>("to");
  if (!type && reader.node().op == "Cast") return Invalid("attribute to is missing");
  return [type](PlanBuilder& builder) {
    return builder.SetOutput(
        Calculator(builder).Cast(builder.Input(0), type ? *type : builder.Input(1).type));
  };
}

absl::StatusOr<Operator> Dropout(NodeReader& reader, cpu::Isa /*isa*/) {
  reader.Ignore("ratio");
  reader.Ignore("seed");
  if (reader.opset() < 7 && reader.Int("is_test", 0) == 0)
    return Unsupported("training mode is not supported");
  return [](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const double ratio, ReadScalar(builder, 1, 0.5));
    SPOTTER_ASSIGN_OR_RETURN(const double training, ReadScalar(builder, 2));
    if (training != 0 && ratio != 0) return Unsupported("training mode is not supported");
    const View& input = builder.Input(0);
    SPOTTER_RETURN_IF_ERROR(builder.SetOutput(input));
    if (!builder.HasOutput(1)) return absl::OkStatus();
    return builder.SetOutput(ScalarView(DataType::kBool, 1).Broadcast(input.shape), 1);
  };
}

}  // namespace spotter::operators
