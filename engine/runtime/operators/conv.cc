#include "engine/runtime/operators/factories.h"
#include "kernels/cpu/convolution.h"

namespace spotter::operators {
namespace {

struct PackedConv {
  absl::Status operator()(PlanBuilder& builder) const {
    SPOTTER_ASSIGN_OR_RETURN(const View input, builder.Nhwc(builder.Input(0)));
    ConvolutionDesc desc = base;
    desc.input = *input.AsNhwc();
    SPOTTER_ASSIGN_OR_RETURN(desc.window, rule.Resolve(desc.weights.extent(), desc.input.extent()));
    SPOTTER_ASSIGN_OR_RETURN(const Extent extent,
                             OutputExtent(desc.window, desc.weights.extent(), desc.input.extent()));
    const Shape shape = {input.shape[0], desc.weights.shape[0], extent.height, extent.width};

    std::vector<View> inputs = {input};
    if (desc.residual_order != Residual::kNone) {
      const View residual = builder.Input(Node::kResidualInput);
      if (residual.shape != shape)
        return EmitWithBroadcastAdd(builder, desc, input, residual, shape);
      SPOTTER_ASSIGN_OR_RETURN(inputs.emplace_back(), builder.Nhwc(residual));
      desc.residual = *inputs.back().AsNhwc();
    }
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewOutput(DataType::kF32, shape, NhwcStrides));
    return Emit(builder, desc, std::move(inputs), output);
  }

  // Shapes are not known when an Add is fused. One that turns out to broadcast runs apart.
  absl::Status EmitWithBroadcastAdd(PlanBuilder& builder, ConvolutionDesc desc, const View& input,
                                    const View& residual, const Shape& shape) const {
    Activation after_sum;
    if (std::exchange(desc.residual_order, Residual::kNone) == Residual::kBeforeActivation)
      std::swap(desc.activation, after_sum);
    SPOTTER_ASSIGN_OR_RETURN(const View convolved,
                             builder.NewTemporary(DataType::kF32, shape, NhwcStrides));
    SPOTTER_RETURN_IF_ERROR(Emit(builder, desc, {input}, convolved));
    SPOTTER_ASSIGN_OR_RETURN(const Shape sum_shape, BroadcastShape(shape, residual.shape));
    SPOTTER_ASSIGN_OR_RETURN(const View sum,
                             builder.NewOutput(DataType::kF32, sum_shape,
                                               sum_shape.size() == 4 ? NhwcStrides : DenseStrides));
    return builder.EmitElementwise(ElementwiseOp::kAdd, convolved, residual, sum, after_sum);
  }

  absl::Status Emit(PlanBuilder& builder, ConvolutionDesc desc, std::vector<View> inputs,
                    const View& output) const {
    desc.output = *output.AsNhwc();
    SPOTTER_ASSIGN_OR_RETURN(auto kernel, cpu::Convolution::Create(desc, filter));
    return builder.Emit(
        std::move(inputs), output,
        [kernel = std::move(kernel)](cpu::Context& context, const Step::Inputs& in, void* out) {
          return kernel.Run(context, in[0], out, in[1]);
        });
  }

  ConvolutionDesc base;
  WindowRule rule;
  std::shared_ptr<const cpu::Filter> filter;
};

}  // namespace

absl::StatusOr<Operator> Conv(NodeReader& reader, cpu::Isa isa) {
  const Node& node = reader.node();
  const HostTensor* weights = reader.Constant(1);
  const HostTensor* bias = reader.Constant(2);
  if (weights == nullptr || (bias == nullptr && node.input(2) != kNoValue)) {
    return Unsupported("weights and bias must be constant");
  }
  SPOTTER_RETURN_IF_ERROR(CheckPicture("weights", weights->desc(), {DataType::kF32}));
  const Shape kernel = {weights->desc().height(), weights->desc().width()};
  if (reader.Ints("kernel_shape", kernel) != kernel)
    return Invalid("kernel_shape is not the weights' ", ToString(kernel));

  PackedConv conv = {.rule = WindowRule::Read(reader)};
  conv.base = {.weights = weights->desc(),
               .bias = bias != nullptr ? bias->desc() : TensorDesc{},
               .window = conv.rule.window,
               .groups = reader.Int("group", 1),
               .activation = node.activation,
               .residual_order = node.residual_order};
  SPOTTER_ASSIGN_OR_RETURN(
      conv.filter,
      cpu::PackFilter(conv.base, weights->data(), bias != nullptr ? bias->data() : nullptr, isa));
  // Packed, the weights suit the layout that pictures have in a plan.
  conv.base.weights.layout = Layout::kNhwc;
  return conv;
}

}  // namespace spotter::operators
