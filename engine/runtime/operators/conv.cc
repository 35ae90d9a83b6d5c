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
    return {WindowRule::Read(reader), reader.Int("group", 1), reader.node().may_round_operands,
            reader.for_device()};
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
                               ToWindow(axes), may_round_operands, for_device},
                              isa);
  }

  // Sets the window, and returns the output's shape.
  absl::StatusOr<Shape> Place(const PackedFilter& filter, const Shape& input,
                              Window& window) const {
    SPOTTER_ASSIGN_OR_RETURN(const auto axes, windows.Resolve(kernel, input));
    window = ToWindow(axes);
    SPOTTER_ASSIGN_OR_RETURN(const Extent extent,
                             OutputExtent(window, {filter.shape()[2], filter.shape()[3]},
                                          {WithHeight(input)[2], input.back()}));
    if (kernel.size() == 1) return Shape{input[0], filter.shape()[0], extent.width};
    return Shape{input[0], filter.shape()[0], extent.height, extent.width};
  }

  WindowRule windows;
  int64_t groups = 1;
  bool may_round_operands = false;
  bool for_device = false;
  Shape kernel;
};

absl::StatusOr<View> AsPicture(PlanBuilder& builder, const View& input) {
  return builder.Nhwc(*input.Reshaped(WithHeight(input.shape)));
}

absl::Status EmitInto(PlanBuilder& builder, const PackedFilter& filter, PackedFilter::Use use,
                      const absl::StatusOr<View>& output) {
  SPOTTER_RETURN_IF_ERROR(output.status());
  use.output = *output->Reshaped(WithHeight(output->shape));
  return filter.Emit(builder, use);
}

// BF16 products take two channels at a time, and a picture has three. But with a stride of 2, pairs
// of pixels are a picture of half the width and six channels, with a stride of 1.
struct PixelPairs {
  static std::optional<PixelPairs> For(const ConvRule& rule, const HostTensor& weights,
                                       const HostTensor* bias, cpu::Isa isa) {
    const Shape& shape = weights.shape();
    if (!rule.may_round_operands || rule.for_device || rule.groups != 1 || shape.size() != 4 ||
        shape[1] % 2 == 0 || rule.windows.pads_same()) {
      return std::nullopt;
    }
    const std::vector<AxisWindow> axes = rule.windows.ForKernel(rule.kernel).value();
    const AxisWindow& across = axes[1];
    if (axes[0].stride != 2 || across.stride != 2 || across.dilation != 1) return std::nullopt;
    const int64_t lead = across.before % 2;
    const int64_t width = CeilDiv(across.kernel + lead, 2);
    HostTensor paired(DataType::kF32, {shape[0], 2 * shape[1], shape[2], width});
    const Shape strides = DenseStrides(paired.shape());
    const auto* from = weights.data<float>();
    Shape index(4);
    do {
      const int64_t tap = index[3] + lead;
      paired.data<float>()[OffsetAt({index[0], tap % 2 * shape[1] + index[1], index[2], tap / 2},
                                    strides)] = *from++;
    } while (Advance(index, shape));
    auto filter = PackedFilter::Pack({.shape = paired.shape(),
                                      .values = &paired,
                                      .bias = bias,
                                      .window = {.stride = {2, 1}},
                                      .may_round_operands = true},
                                     isa);
    return filter.ok() ? std::optional(PixelPairs{*std::move(filter)}) : std::nullopt;
  }

  // The window over the pairs, if they give an output of that width.
  std::optional<Window> WindowFor(Window window, int64_t input_width, int64_t output_width) const {
    window.stride.width = 1;
    window.pad_before.width = CeilDiv(window.pad_before.width, 2);
    window.pad_after.width =
        output_width - 1 + filter.shape()[3] - window.pad_before.width - input_width / 2;
    const bool fits = input_width % 2 == 0 && window.pad_after.width >= 0;
    return fits ? std::optional(window) : std::nullopt;
  }

  static absl::StatusOr<View> Of(PlanBuilder& builder, const View& input) {
    SPOTTER_ASSIGN_OR_RETURN(View pairs,
                             builder.NewTemporary(DataType::kBF16, input.shape, ChannelsLast));
    SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(input, pairs));
    pairs.shape[1] *= 2;
    pairs.shape[3] /= 2;
    pairs.strides = ChannelsLast(pairs.shape);
    return pairs;
  }

  PackedFilter filter;
};

absl::Status EmitConv(PlanBuilder& builder, const ConvRule& rule, const PackedFilter& plain,
                      const std::optional<PixelPairs>& pairs = {}) {
  const Node& node = builder.node();
  PackedFilter::Use use = {.activation = node.activation,
                           .residual_order = node.residual_order,
                           .table_quantization = node.table_quantization,
                           .table = node.table};
  if (builder.HasInput(Node::kScaleInput)) {
    use.input_scale = builder.Input(Node::kScaleInput);
    use.input_zero = builder.Input(Node::kZeroInput);
  }
  SPOTTER_ASSIGN_OR_RETURN(const View input, plain.on_integers() || !builder.Input(0).is_coded()
                                                 ? builder.Input(0)
                                                 : builder.DecodedInput(0));
  SPOTTER_ASSIGN_OR_RETURN(const Shape shape, rule.Place(plain, input.shape, use.window));
  const std::optional<Window> paired =
      pairs && input.size() != 0 && input.shape[1] == plain.shape()[1]
          ? pairs->WindowFor(use.window, input.shape.back(), shape.back())
          : std::nullopt;
  const PackedFilter& filter = paired ? pairs->filter : plain;
  use.window = paired.value_or(use.window);
  SPOTTER_ASSIGN_OR_RETURN(use.input,
                           paired ? PixelPairs::Of(builder, input) : AsPicture(builder, input));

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
    return [=, pairs = PixelPairs::For(rule, *weights, bias, isa)](PlanBuilder& builder) {
      return EmitConv(builder, rule, filter, pairs);
    };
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
    rule.for_device = false;  // Only the CPU gives S32 sums.
    SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter,
                             rule.Pack(*values, nullptr, std::move(zeros), builder.isa()));
    PackedFilter::Use use;
    SPOTTER_ASSIGN_OR_RETURN(use.input_zero, UnsignedZero(builder, 2, builder.Input(0).type));
    SPOTTER_ASSIGN_OR_RETURN(const View input, AsUnsigned(builder, builder.Input(0)));
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape, rule.Place(filter, input.shape, use.window));
    SPOTTER_ASSIGN_OR_RETURN(use.input, AsPicture(builder, input));
    return EmitInto(builder, filter, use, builder.NewOutput(DataType::kS32, shape, ChannelsLast));
  };
}

}  // namespace spotter::operators
