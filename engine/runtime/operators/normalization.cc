#include "engine/runtime/operators/factories.h"
#include "kernels/cpu/instance_norm.h"

namespace spotter::operators {
namespace {

using enum ElementwiseOp;

// `tensors` are the input, and then gamma and beta if the description has them per channel.
absl::Status EmitNorm(PlanBuilder& builder, const InstanceNormDesc& desc, std::vector<View> tensors,
                      const View& output) {
  SPOTTER_ASSIGN_OR_RETURN(auto kernel, cpu::InstanceNorm::Create(desc, builder.isa()));
  return builder.Emit(
      std::move(tensors), output,
      [kernel = std::move(kernel)](cpu::Context& context, const Step::Inputs& in, void* out) {
        return kernel.Run(context, in[0], out, static_cast<const float*>(in[1]),
                          static_cast<const float*>(in[2]));
      },
      {}, KernelDesc{desc});
}

// To a mean of 0 and a variance of 1 over `axes`.
absl::StatusOr<View> Standardize(PlanBuilder& builder, const View& x, const Shape& axes,
                                 float epsilon) {
  if (x.size() == 0) return x;
  SPOTTER_ASSIGN_OR_RETURN(const LineView lines, Calculator(builder).Lines(x, axes, true));
  SPOTTER_ASSIGN_OR_RETURN(const View output,
                           builder.NewTemporary(x.type, x.shape, [&](const Shape& shape) {
                             return lines.StridesFor(shape);
                           }));
  const InstanceNormDesc desc = {.input = {x.type, {1, lines.outer, 1, lines.length}},
                                 .epsilon = epsilon};
  SPOTTER_RETURN_IF_ERROR(EmitNorm(builder, desc, {lines.view}, output));
  return output;
}

// Likewise, over each of `groups` equal parts of each item of the batch.
absl::StatusOr<View> StandardizeInGroups(PlanBuilder& builder, const View& x, int64_t groups,
                                         float epsilon) {
  if (x.size() == 0) return x;
  if (x.rank() != 4 || x.shape[1] % groups != 0) {
    SPOTTER_ASSIGN_OR_RETURN(
        const View parts,
        builder.Reshaped(x, {x.shape[0], groups, x.size() / x.shape[0] / groups}));
    return Calculator(builder).Reshape(Standardize(builder, parts, {2}, epsilon), x.shape);
  }
  SPOTTER_ASSIGN_OR_RETURN(const View input, builder.Nhwc(x));
  SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewTemporary(x.type, x.shape, ChannelsLast));
  const InstanceNormDesc desc = {.input = *input.AsNhwc(),
                                 .output = *output.AsNhwc(),
                                 .epsilon = epsilon,
                                 .group_size = x.shape[1] / groups};
  SPOTTER_RETURN_IF_ERROR(EmitNorm(builder, desc, {input}, output));
  return output;
}

// The input has one value per channel of the node's first, and is made to broadcast with that.
absl::StatusOr<View> PerChannel(PlanBuilder& builder, size_t input) {
  const View& x = builder.Input(0);
  if (x.rank() < 2) return Invalid("the input is ", ToString(x.shape), ", but must be [N,C,...]");
  const View& values = builder.Input(input);
  SPOTTER_RETURN_IF_ERROR(CheckLike(absl::StrCat("input ", input), {values.type, values.shape},
                                    {DataType::kF32}, {x.shape[1]}));
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape[1];
  return builder.Reshaped(values, shape);
}

absl::Status OutputScaled(PlanBuilder& builder, const Calculator::Result& x,
                          const Calculator::Result& scale, const Calculator::Result& shift) {
  const Calculator calculate(builder);
  return calculate.Output(kAdd, calculate(kMultiply, x, scale), shift, builder.node().activation);
}

Calculator::Result Variance(const Calculator& calculate, const View& x,
                            const Calculator::Result& mean, const Shape& axes) {
  const auto deviation = calculate(kSubtract, x, mean);
  return calculate.Along(LineOp::kMean, calculate(kMultiply, deviation, deviation), axes);
}

}  // namespace

absl::StatusOr<Operator> InstanceNormalization(NodeReader& reader, cpu::Isa /*isa*/) {
  return [epsilon = reader.Float("epsilon", 1e-5f)](PlanBuilder& builder) -> absl::Status {
    const View& x = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(View scale, PerChannel(builder, 1));
    SPOTTER_ASSIGN_OR_RETURN(View shift, PerChannel(builder, 2));
    if (x.rank() != 4)
      return OutputScaled(builder, StandardizeInGroups(builder, x, x.shape[1], epsilon), scale,
                          shift);
    SPOTTER_ASSIGN_OR_RETURN(const View input, builder.Nhwc(x));
    SPOTTER_ASSIGN_OR_RETURN(scale, builder.RowMajor(scale));
    SPOTTER_ASSIGN_OR_RETURN(shift, builder.RowMajor(shift));
    SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewOutput(x.type, x.shape, ChannelsLast));
    const InstanceNormDesc desc = {.input = *input.AsNhwc(),
                                   .output = *output.AsNhwc(),
                                   .epsilon = epsilon,
                                   .per_channel = true,
                                   .activation = builder.node().activation};
    return EmitNorm(builder, desc, {input, scale, shift}, output);
  };
}

absl::StatusOr<Operator> GroupNormalization(NodeReader& reader, cpu::Isa /*isa*/) {
  reader.Ignore("stash_type");
  const int64_t groups = reader.Int("num_groups", 0);
  return [groups, per_group = reader.opset() < 21,
          epsilon = reader.Float("epsilon", 1e-5f)](PlanBuilder& builder) -> absl::Status {
    const View& x = builder.Input(0);
    if (groups < 1 || x.rank() < 2 || x.shape[1] % groups != 0)
      return Invalid("num_groups is ", groups, ", but the input is ", ToString(x.shape));
    const auto parameter = [&](size_t input) -> absl::StatusOr<View> {
      if (!per_group) return PerChannel(builder, input);
      SPOTTER_ASSIGN_OR_RETURN(const View values, builder.Reshaped(builder.Input(input), {groups}));
      Shape shape(x.rank() - 1, 1);
      shape[0] = x.shape[1];
      return builder.Reshaped(values.Repeated(1, x.shape[1] / groups), shape);
    };
    return OutputScaled(builder, StandardizeInGroups(builder, x, groups, epsilon), parameter(1),
                        parameter(2));
  };
}

// An InstanceNormalization with no scale or shift, of the input as reshaped to [N, groups, rest].
// The result has the input's shape or that one, and is reshaped again.
absl::StatusOr<Operator> StandardizeGroups(NodeReader& reader, cpu::Isa /*isa*/) {
  return [epsilon = reader.Float("epsilon", 1e-5f)](PlanBuilder& builder) -> absl::Status {
    View x = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1));
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape, ResolveReshape(given.value(), x.shape, true));
    if (x.rank() == 0 || x.shape[0] != shape[0] ||
        CheckedElementCount(shape).value_or(-1) != x.size()) {
      SPOTTER_ASSIGN_OR_RETURN(x, builder.Reshaped(x, shape));
    }
    return builder.SetOutput(StandardizeInGroups(builder, x, shape[1], epsilon));
  };
}

absl::StatusOr<Operator> LayerNormalization(NodeReader& reader, cpu::Isa /*isa*/) {
  reader.Ignore("stash_type");
  return [given = reader.Int("axis", -1),
          epsilon = reader.Float("epsilon", 1e-5f)](PlanBuilder& builder) -> absl::Status {
    const View& x = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const int64_t first, ResolveAxis(given, x.rank()));
    Shape axes = AllAxes(x.rank());
    axes.erase(axes.begin(), axes.begin() + first);
    const Calculator calculate(builder);
    if (builder.HasOutput(1)) {
      const auto mean = calculate.Along(LineOp::kMean, x, axes);
      SPOTTER_RETURN_IF_ERROR(builder.SetOutput(mean, 1));
      const auto spread =
          calculate(kSqrt, calculate(kAdd, Variance(calculate, x, mean, axes), epsilon));
      if (builder.HasOutput(2))
        SPOTTER_RETURN_IF_ERROR(
            builder.SetOutput(calculate(kDivide, ScalarView(x.type, 1), spread), 2));
    }
    const auto standard = Standardize(builder, x, axes, epsilon);
    if (!builder.HasInput(2)) return calculate.Output(kMultiply, standard, builder.Input(1));
    return OutputScaled(builder, standard, builder.Input(1), builder.Input(2));
  };
}

absl::StatusOr<Operator> BatchNormalization(NodeReader& reader, cpu::Isa /*isa*/) {
  const bool training = reader.Int("training_mode", 0) != 0;
  if (reader.Int("spatial", 1) != 1) return Unsupported("spatial must be 1");
  if (!training &&
      (reader.node().outputs.size() > 1 || (reader.opset() < 7 && reader.Int("is_test", 0) == 0))) {
    return Unsupported("training before opset 14 is not supported");
  }
  return [training, epsilon = reader.Float("epsilon", 1e-5f),
          momentum = reader.Float("momentum", 0.9f)](PlanBuilder& builder) -> absl::Status {
    const View& x = builder.Input(0);
    const Calculator calculate(builder);
    Calculator::Result statistics[] = {PerChannel(builder, 3), PerChannel(builder, 4)};
    SPOTTER_RETURN_IF_ERROR(statistics[0].status());
    if (training) {
      Shape axes = AllAxes(x.rank());
      axes.erase(axes.begin() + 1);
      const auto mean = calculate.Along(LineOp::kMean, x, axes);
      const Calculator::Result measured[] = {mean, Variance(calculate, x, mean, axes)};
      for (const size_t i : {0, 1}) {
        const auto old = std::exchange(statistics[i], measured[i]);
        if (!builder.HasOutput(i + 1)) continue;
        const auto running = calculate(kAdd, calculate(kMultiply, old, momentum),
                                       calculate(kMultiply, measured[i], 1 - momentum));
        SPOTTER_RETURN_IF_ERROR(builder.SetOutput(calculate.Reshape(running, {x.shape[1]}), i + 1));
      }
    }
    const auto scale = calculate(kDivide, PerChannel(builder, 1),
                                 calculate(kSqrt, calculate(kAdd, statistics[1], epsilon)));
    return OutputScaled(
        builder, x, scale,
        calculate(kSubtract, PerChannel(builder, 2), calculate(kMultiply, statistics[0], scale)));
  };
}

}  // namespace spotter::operators
