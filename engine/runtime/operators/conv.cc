#include <algorithm>

#include "engine/runtime/operators/factories.h"
#include "engine/runtime/operators/packed_filter.h"

namespace spotter::operators {
namespace {

// One spatial axis is the width of a picture of one row.
Shape WithHeight(Shape values) {
  if (values.size() == 3) values.insert(values.begin() + 2, 1);
  return values;
}

struct ConvRule {
  static ConvRule Read(NodeReader& reader) {
    return {WindowRule::Read(reader), reader.Int("group", 1), reader.node().may_round_operands};
  }

  absl::StatusOr<PackedFilter> Pack(const HostTensor& weights, const HostTensor* bias,
                                    std::vector<Quantization> quantization, cpu::Isa isa) {
    const Shape& shape = weights.shape();
    if (shape.size() != 3 && shape.size() != 4)
      return Unsupported("the weights are ", ToString(shape),
                         ", but must have 1 or 2 spatial axes");
    kernel.assign(shape.begin() + 2, shape.end());
    SPOTTER_ASSIGN_OR_RETURN(const auto axes, windows.ForKernel(kernel));
    return PackedFilter::Pack({WithHeight(shape), &weights, bias, std::move(quantization), groups,
                               ToWindow(axes), may_round_operands},
                              isa);
  }

  // Sets the input and the window, and returns the output's shape.
  absl::StatusOr<Shape> Place(PlanBuilder& builder, const PackedFilter& filter, const View& input,
                              PackedFilter::Use& use) const {
    SPOTTER_ASSIGN_OR_RETURN(const auto axes, windows.Resolve(kernel, input.shape));
    use.window = ToWindow(axes);
    SPOTTER_ASSIGN_OR_RETURN(use.input, builder.Nhwc(*input.Reshaped(WithHeight(input.shape))));
    SPOTTER_ASSIGN_OR_RETURN(const Extent extent,
                             OutputExtent(use.window, {filter.shape()[2], filter.shape()[3]},
                                          {use.input.shape[2], use.input.shape[3]}));
    if (kernel.size() == 1) return Shape{input.shape[0], filter.shape()[0], extent.width};
    return Shape{input.shape[0], filter.shape()[0], extent.height, extent.width};
  }

  WindowRule windows;
  int64_t groups = 1;
  bool may_round_operands = false;
  Shape kernel;
};

absl::Status EmitInto(PlanBuilder& builder, const PackedFilter& filter, PackedFilter::Use use,
                      const absl::StatusOr<View>& output) {
  SPOTTER_RETURN_IF_ERROR(output.status());
  use.output = *output->Reshaped(WithHeight(output->shape));
  return filter.Emit(builder, use);
}

absl::Status EmitConv(PlanBuilder& builder, const ConvRule& rule, const PackedFilter& filter) {
  const Node& node = builder.node();
  PackedFilter::Use use = {.activation = node.activation,
                           .residual_order = node.residual_order,
                           .table_quantization = node.table_quantization,
                           .table = node.table};
  if (builder.HasInput(Node::kScaleInput)) {
    use.input_scale = builder.Input(Node::kScaleInput);
    use.input_zero = builder.Input(Node::kZeroInput);
  }
  SPOTTER_ASSIGN_OR_RETURN(const View input, filter.on_integers() || !builder.Input(0).is_coded()
                                                 ? builder.Input(0)
                                                 : builder.DecodedInput(0));
  SPOTTER_ASSIGN_OR_RETURN(const Shape shape, rule.Place(builder, filter, input, use));

  if (use.residual_order != Residual::kNone) {
    const View& residual = builder.Input(Node::kResidualInput);
    // Shapes are not known when an Add is fused. One that turns out to broadcast runs apart.
    if (residual.shape != shape || shape.size() != 4) {
      Activation after_sum;
      if (std::exchange(use.residual_order, Residual::kNone) == Residual::kBeforeActivation)
        std::swap(use.activation, after_sum);
      const auto convolved = builder.NewTemporary(DataType::kF32, shape, ChannelsLast);
      SPOTTER_RETURN_IF_ERROR(EmitInto(builder, filter, use, convolved));
      return Calculator(builder).Output(ElementwiseOp::kAdd, convolved, residual, after_sum);
    }
    SPOTTER_ASSIGN_OR_RETURN(use.residual, builder.Nhwc(residual));
  }
  return EmitInto(builder, filter, use,
                  builder.NewStoredOutput(DataType::kF32, shape, ChannelsLast));
}

// A transposed convolution scatters each input pixel over a window. So it is a 1x1 convolution that
// gives all taps as channels, and then one strided sum per tap.
struct TransposedRule {
  // [C, K / groups, taps...] becomes [groups * taps * K / groups, C / groups, 1, 1].
  absl::StatusOr<PackedFilter> Pack(const HostTensor& weights, cpu::Isa isa) {
    const Shape& shape = weights.shape();
    SPOTTER_RETURN_IF_ERROR(CheckTensor("weights", weights.desc(), {DataType::kF32}));
    if (shape.size() < 3 || groups < 1 || shape[0] % groups != 0)
      return Invalid("the weights are ", ToString(shape), " in ", groups, " groups");
    kernel.assign(shape.begin() + 2, shape.end());
    const int64_t taps = ElementCount(kernel);
    const int64_t depth = shape[0] / groups;
    filters = shape[1];
    HostTensor matrix(DataType::kF32, {groups * taps * filters, depth, 1, 1});
    const auto* from = weights.data<float>();
    for (int64_t c = 0; c < shape[0]; ++c) {
      for (int64_t k = 0; k < filters; ++k) {
        for (int64_t tap = 0; tap < taps; ++tap)
          matrix.data<float>()[((c / depth * taps + tap) * filters + k) * depth + c % depth] =
              *from++;
      }
    }
    return PackedFilter::Pack({.shape = matrix.shape(), .values = &matrix, .groups = groups}, isa);
  }

  // Sets the padding where it follows from the output's size.
  absl::StatusOr<Shape> OutputShape(const Shape& input, std::vector<AxisWindow>& axes) const {
    const size_t rank = axes.size();
    const bool fits = input.size() == rank + 2 && (extra.empty() || extra.size() == rank) &&
                      (wanted.empty() || wanted.size() == rank || wanted.size() == rank + 2);
    if (!fits || ElementCount(input) == 0 || !CheckShape(extra).ok() || !CheckShape(wanted).ok())
      return Invalid("the input ", ToString(input), " does not fit the weights or the attributes");
    Shape shape = {input[0], groups * filters};
    for (size_t i = 0; i < rank; ++i) {
      AxisWindow& axis = axes[i];
      const int64_t full =
          axis.stride * (input[i + 2] - 1) + axis.span() + (extra.empty() ? 0 : extra[i]);
      if (wanted.empty() && !windows.pads_same()) {
        shape.push_back(full - axis.before - axis.after);
        continue;
      }
      shape.push_back(wanted.empty() ? input[i + 2] * axis.stride
                                     : wanted[wanted.size() - rank + i]);
      const int64_t total = std::max<int64_t>(full - shape.back(), 0);
      axis.before =
          windows.auto_pad == WindowRule::AutoPad::kSameUpper ? total / 2 : total - total / 2;
    }
    return shape;
  }

  absl::Status Emit(PlanBuilder& builder, const PackedFilter& filter) const {
    const View& input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(std::vector<AxisWindow> axes, windows.ForKernel(kernel));
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape, OutputShape(input.shape, axes));
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewOutput(DataType::kF32, shape, ChannelsLast));
    if (output.size() == 0) return absl::OkStatus();

    const int64_t batch = shape[0];
    const int64_t pixels = input.size() / batch / input.shape[1];
    SPOTTER_ASSIGN_OR_RETURN(const View flat,
                             builder.Reshaped(input, {batch, input.shape[1], 1, pixels}));
    PackedFilter::Use use;
    SPOTTER_ASSIGN_OR_RETURN(use.input, builder.Nhwc(flat));
    SPOTTER_ASSIGN_OR_RETURN(
        use.output,
        builder.NewTemporary(DataType::kF32, {batch, filter.shape()[0], 1, pixels}, ChannelsLast));
    SPOTTER_RETURN_IF_ERROR(filter.Emit(builder, use));

    // Both become [N, groups, tap, filters, spatial axes...].
    const auto grouped = [&](const View& view, int64_t taps, const Shape& spatial) {
      Shape split = {batch, groups, taps, filters};
      split.insert(split.end(), spatial.begin() + 2, spatial.end());
      return *view.Reshaped(split);
    };
    const View parts = grouped(use.output, ElementCount(kernel), input.shape);
    const View sums = grouped(output, 1, shape);
    View bias = ScalarView(DataType::kF32, 0);
    if (builder.HasInput(2)) {
      Shape by_channel(sums.rank() - 1, 1);
      by_channel[0] = groups;
      by_channel[2] = filters;
      SPOTTER_ASSIGN_OR_RETURN(bias, builder.Reshaped(builder.Input(2), by_channel));
    }
    SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(bias, sums));

    Shape tap(kernel.size());
    int64_t number = 0;
    do {
      View from = parts.Sliced(2, number++, 1);
      View to = sums;
      for (int64_t i = 0; i < std::ssize(axes); ++i) {
        const int64_t stride = axes[i].stride;
        const int64_t shift = tap[i] * axes[i].dilation - axes[i].before;
        const auto inputs_before = [&](int64_t edge) {
          return std::min(CeilDiv(std::max<int64_t>(edge - shift, 0), stride), input.shape[i + 2]);
        };
        const int64_t first = inputs_before(0);
        const int64_t count = inputs_before(shape[i + 2]) - first;
        from = from.Sliced(i + 4, first, count);
        to = to.Sliced(i + 4, first * stride + shift, count, stride);
      }
      SPOTTER_RETURN_IF_ERROR(builder.EmitElementwise(ElementwiseOp::kAdd, to, from, to));
    } while (Advance(tap, kernel));
    return absl::OkStatus();
  }

  WindowRule windows;
  int64_t groups;
  Shape extra;   // output_padding
  Shape wanted;  // output_shape
  Shape kernel;
  int64_t filters = 0;  // Per group.
};

}  // namespace

// Weights are packed at load. Only those that the graph computes are packed with the plan.
absl::StatusOr<Operator> Conv(NodeReader& reader, cpu::Isa isa) {
  ConvRule rule = ConvRule::Read(reader);
  const Node& node = reader.node();
  const HostTensor* weights = reader.Constant(1);
  const HostTensor* bias = reader.Constant(2);
  if (weights != nullptr && (bias != nullptr || node.input(2) == kNoValue)) {
    SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter,
                             rule.Pack(*weights, bias, node.filter_quantization, isa));
    reader.Take(1);
    reader.Take(2);
    return [=](PlanBuilder& builder) { return EmitConv(builder, rule, filter); };
  }
  return [rule](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const auto values, builder.Evaluate(builder.Input(1)));
    std::shared_ptr<const HostTensor> shifts;
    if (builder.HasInput(2)) {
      SPOTTER_ASSIGN_OR_RETURN(shifts, builder.Evaluate(builder.Input(2)));
    }
    ConvRule now = rule;
    SPOTTER_ASSIGN_OR_RETURN(
        const PackedFilter filter,
        now.Pack(*values, shifts.get(), builder.node().filter_quantization, builder.isa()));
    return EmitConv(builder, now, filter);
  };
}

absl::StatusOr<Operator> ConvInteger(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given = ConvRule::Read(reader)](PlanBuilder& builder) -> absl::Status {
    const View& weights = builder.Input(1);
    if (weights.rank() == 0 || weights.size() == 0) return Invalid("there are no weights");
    SPOTTER_ASSIGN_OR_RETURN(const View codes, AsUnsigned(builder, weights));
    SPOTTER_ASSIGN_OR_RETURN(const auto values, builder.Evaluate(codes));
    SPOTTER_ASSIGN_OR_RETURN(auto zeros, FilterZeros(builder, 3, weights.type, weights.shape[0]));
    ConvRule rule = given;
    SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter,
                             rule.Pack(*values, nullptr, std::move(zeros), builder.isa()));
    PackedFilter::Use use;
    SPOTTER_ASSIGN_OR_RETURN(use.input_zero, UnsignedZero(builder, 2, builder.Input(0).type));
    SPOTTER_ASSIGN_OR_RETURN(const View input, AsUnsigned(builder, builder.Input(0)));
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape, rule.Place(builder, filter, input, use));
    return EmitInto(builder, filter, use, builder.NewOutput(DataType::kS32, shape, ChannelsLast));
  };
}

absl::StatusOr<Operator> ConvTranspose(NodeReader& reader, cpu::Isa isa) {
  TransposedRule rule = {WindowRule::Read(reader), reader.Int("group", 1),
                         reader.Find<Shape>("output_padding").value_or(Shape()),
                         reader.Find<Shape>("output_shape").value_or(Shape())};
  if (const HostTensor* weights = reader.Constant(1)) {
    SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter, rule.Pack(*weights, isa));
    reader.Take(1);
    return [=](PlanBuilder& builder) { return rule.Emit(builder, filter); };
  }
  return [rule](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const auto weights, builder.Evaluate(builder.Input(1)));
    TransposedRule now = rule;
    SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter, now.Pack(*weights, builder.isa()));
    return now.Emit(builder, filter);
  };
}

}  // namespace spotter::operators
