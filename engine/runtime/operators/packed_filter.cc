#include "engine/runtime/operators/packed_filter.h"

#include <cmath>

#include "engine/runtime/calculator.h"

namespace spotter::operators {
namespace {

absl::Status EmitPlain(PlanBuilder& builder, const LayerDesc& layer, const PackedFilter::Use& use,
                       const Work& work) {
  SPOTTER_RETURN_IF_ERROR(Validate(layer.convolution));
  const auto run = [layer, isa = builder.isa()](cpu::Context& context, const Step::Inputs& in,
                                                void* out) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const auto filter,
                             cpu::PackFilter(layer.ForPacking(), layer.filter->weights.data(),
                                             layer.filter->bias_data(), isa));
    SPOTTER_ASSIGN_OR_RETURN(const auto kernel,
                             cpu::Convolution::Create(layer.convolution, filter));
    return kernel.Run(context, in[0], out, in[1]);
  };
  return builder.Emit({use.input, use.residual}, use.output, run, work, KernelDesc{layer});
}

}  // namespace

absl::StatusOr<View> AsUnsigned(PlanBuilder& builder, const View& bytes) {
  if (bytes.type == DataType::kU8) return bytes;
  if (bytes.type != DataType::kS8)
    return Invalid("an operand is ", ToString(bytes.type), ", but must be U8 or S8");
  View bits = bytes;
  bits.type = DataType::kU8;
  return Calculator(builder)(ElementwiseOp::kAdd, bits, 128);
}

absl::StatusOr<View> UnsignedZero(PlanBuilder& builder, size_t input, DataType codes_type) {
  const View zero = builder.HasInput(input) ? builder.Input(input) : ScalarView(codes_type, 0);
  if (zero.type != codes_type) return Invalid("a zero point's type is not that of its codes");
  if (zero.size() != 1) return Unsupported("the input must have one zero point");
  return AsUnsigned(builder, *zero.Reshaped({}));
}

absl::StatusOr<std::vector<Quantization>> FilterZeros(PlanBuilder& builder, size_t input,
                                                      DataType codes_type, int64_t filters) {
  const View given = builder.HasInput(input) ? builder.Input(input) : ScalarView(codes_type, 0);
  if (given.type != codes_type) return Invalid("a zero point's type is not that of its codes");
  if (given.size() != 1 && given.shape != Shape{filters})
    return Unsupported("the weights must have one zero point, or one for each of ", filters);
  SPOTTER_ASSIGN_OR_RETURN(const View zeros, AsUnsigned(builder, given));
  SPOTTER_ASSIGN_OR_RETURN(const auto tensor, builder.Evaluate(zeros));
  std::vector<Quantization> quantization(filters);
  for (int64_t k = 0; k < filters; ++k)
    quantization[k].zero = tensor->data<uint8_t>()[k % tensor->size()];
  return quantization;
}

absl::StatusOr<PackedFilter> PackedFilter::Pack(const Weights& weights, cpu::Isa isa) {
  const bool codes = !weights.quantization.empty();
  if (codes && weights.values->type() == DataType::kS8) {
    HostTensor shifted = weights.values->As(DataType::kU8);
    for (uint8_t& code : std::span(shifted.data<uint8_t>(), shifted.size())) code += 128;
    Weights as_unsigned = weights;
    as_unsigned.values = &shifted;
    return Pack(as_unsigned, isa);
  }
  SPOTTER_RETURN_IF_ERROR(
      CheckTensor("weights", weights.values->desc(), {codes ? DataType::kU8 : DataType::kF32}));
  PackedFilter packed;
  packed.desc_ = {.weights = {codes ? DataType::kQAsymm8 : DataType::kF32, weights.shape},
                  .bias = weights.bias != nullptr ? weights.bias->desc() : TensorDesc(),
                  .window = weights.window,
                  .groups = weights.groups,
                  .rounding = Rounding::kOnceToEven,
                  .may_round_operands = weights.may_round_operands,
                  .filter_quantization = weights.quantization};
  const HostTensor* bias = weights.bias;
  if (weights.for_device) {
    SPOTTER_RETURN_IF_ERROR(ValidateFilter(packed.desc_));
    packed.plain_ = std::make_shared<PlainFilter>(
        PlainFilter{*weights.values, bias != nullptr ? std::optional(*bias) : std::nullopt});
  } else {
    SPOTTER_ASSIGN_OR_RETURN(packed.filter_,
                             cpu::PackFilter(packed.desc_, weights.values->data(),
                                             bias != nullptr ? bias->data() : nullptr, isa));
  }
  // Packed, the weights suit the layout that pictures have in a plan.
  packed.desc_.weights.layout = Layout::kNhwc;
  return packed;
}

absl::Status PackedFilter::Emit(PlanBuilder& builder, const Use& use) const {
  ConvolutionDesc desc = desc_;
  desc.input = use.input.AsNhwc().value();
  desc.output = use.output.AsNhwc().value();
  desc.window = use.window;
  desc.activation = use.activation;
  desc.residual_order = use.residual_order;
  if (use.residual_order != Residual::kNone) desc.residual = use.residual.AsNhwc().value();
  desc.output_table = use.table;
  if (!use.table.empty()) desc.output.quantization = use.table_quantization;
  const bool per_run = use.input_zero.type != DataType::kNone;
  if (per_run) desc.input.type = DataType::kQAsymm8;

  const Work work = {use.output.size() * (ElementCount(shape()) / shape()[0]), on_integers()};
  if (plain_ != nullptr) return EmitPlain(builder, {std::move(desc), plain_}, use, work);
  SPOTTER_ASSIGN_OR_RETURN(auto kernel, cpu::Convolution::Create(desc, filter_));
  if (!per_run) {
    return builder.Emit(
        {use.input, use.residual}, use.output,
        [kernel = std::move(kernel)](cpu::Context& context, const Step::Inputs& in, void* out) {
          return kernel.Run(context, in[0], out, in[1]);
        },
        work);
  }
  const auto run = [desc, filter = filter_](cpu::Context& context, const Step::Inputs& in,
                                            void* out) -> absl::Status {
    ConvolutionDesc now = desc;
    if (in[2] != nullptr) now.input.quantization.scale = *static_cast<const float*>(in[2]);
    now.input.quantization.zero = *static_cast<const uint8_t*>(in[3]);
    SPOTTER_ASSIGN_OR_RETURN(const auto planned, cpu::Convolution::Create(now, filter));
    return planned.Run(context, in[0], out, in[1]);
  };
  return builder.Emit({use.input, use.residual, use.input_scale, use.input_zero}, use.output, run,
                      work);
}

}  // namespace spotter::operators
