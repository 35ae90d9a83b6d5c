// Between real numbers and integer codes. One constant scale with U8 codes is only a change of
// view.

#include <algorithm>
#include <cmath>

#include "engine/runtime/operators/factories.h"
#include "kernels/cpu/elementwise.h"

namespace spotter::operators {
namespace {

using enum ElementwiseOp;

// How the scale and zero, inputs 1 and 2, spread over the data.
struct Spread {
  static Spread Read(NodeReader& reader) {
    return {reader.Int("axis", 1), reader.Int("block_size", 0)};
  }

  // As F32 that broadcasts with the data. A zero that is left out is 0.
  absl::StatusOr<View> Parameter(PlanBuilder& builder, size_t input) const {
    if (!builder.HasInput(input)) return ScalarView(DataType::kF32, 0);
    const View& data = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const View values,
                             Calculator(builder).Cast(builder.Input(input), DataType::kF32));
    if (values.size() == 1 && values.rank() <= 1) return builder.Reshaped(values, {});
    SPOTTER_ASSIGN_OR_RETURN(const int64_t along, ResolveAxis(axis, data.rank()));
    const int64_t extent = data.shape[along];
    Shape shape = data.shape;
    shape[along] = block > 0 ? CeilDiv(extent, std::min(block, kMaxElements)) : extent;
    if (block < 0 || values.shape != (block > 0 ? shape : Shape{extent})) {
      return Invalid("input ", input, " is ", ToString(values.shape), ", which does not fit axis ",
                     along, " of ", ToString(data.shape));
    }
    if (block == 0) {
      shape.assign(data.rank() - along, 1);
      shape[0] = extent;
      return builder.Reshaped(values, shape);
    }
    const int64_t repeats = std::min(block, extent);
    shape[along] *= repeats;
    SPOTTER_ASSIGN_OR_RETURN(const View repeated,
                             builder.Reshaped(values.Repeated(along + 1, repeats), shape));
    return repeated.Sliced(along, 0, extent);
  }

  int64_t axis;
  int64_t block;
};

std::optional<Quantization> AsOneForU8(DataType type, const View& scale, const View& zero) {
  if (type != DataType::kU8 || !scale.is_constant() || !zero.is_constant() || scale.rank() != 0 ||
      zero.rank() != 0) {
    return std::nullopt;
  }
  const float step = *static_cast<const float*>(scale.data());
  if (!std::isnormal(step) || step < 0) return std::nullopt;
  return Quantization{step, static_cast<int32_t>(*static_cast<const float*>(zero.data()))};
}

View Coded(View codes, const Quantization& quantization) {
  codes.type = DataType::kQAsymm8;
  codes.quantization = quantization;
  return codes;
}

// The quantization that spans these values and 0.
Quantization Spanning(const Step::Inputs& extremes) {
  const float low = std::min(*static_cast<const float*>(extremes[0]), 0.0f);
  const float scale = (std::max(*static_cast<const float*>(extremes[1]), 0.0f) - low) / 255;
  if (!std::isnormal(scale)) return {};
  return {scale, static_cast<int32_t>(std::nearbyint(std::clamp(-low / scale, 0.0f, 255.0f)))};
}

}  // namespace

absl::StatusOr<Operator> QuantizeLinear(NodeReader& reader, cpu::Isa /*isa*/) {
  reader.Ignore("saturate");  // It applies only to 8-bit float types.
  if (reader.Int("precision", 0) > 1) return Unsupported("precision must be FLOAT");
  return [spread = Spread::Read(reader),
          named = ReadOutputType(reader)](PlanBuilder& builder) -> absl::Status {
    const DataType type =
        builder.HasInput(2) ? builder.Input(2).type : named.value_or(DataType::kU8);
    if (SizeOf(type) > 2 || IsFloat(type) || type == DataType::kBool ||
        named.value_or(type) != type)
      return Unsupported("it cannot quantize to ", ToString(named.value_or(type)));
    SPOTTER_ASSIGN_OR_RETURN(const View scale, spread.Parameter(builder, 1));
    SPOTTER_ASSIGN_OR_RETURN(const View zero, spread.Parameter(builder, 2));
    const Calculator calculate(builder);
    View x = builder.Input(0);
    if (!x.is_narrow()) {
      SPOTTER_ASSIGN_OR_RETURN(x, calculate.Cast(x, DataType::kF32));
    }
    const std::optional<Quantization> one = AsOneForU8(type, scale, zero);
    if (!one) {
      // The conversion saturates.
      return builder.SetOutput(calculate.Cast(
          calculate(kAdd, calculate(kRound, calculate(kDivide, x, scale)), zero), type));
    }
    if (x.is_coded() && x.quantization == *one) {
      x.type = type;
      x.quantization = {};
      return builder.SetOutput(x);
    }
    SPOTTER_ASSIGN_OR_RETURN(const View codes, builder.NewOutput(type, x.shape, [&](const Shape&) {
      return StridesLike(x, x.shape);
    }));
    return builder.EmitCopy(x, Coded(codes, *one));
  };
}

absl::StatusOr<Operator> DequantizeLinear(NodeReader& reader, cpu::Isa /*isa*/) {
  if (ReadOutputType(reader).value_or(DataType::kF32) == DataType::kF64)
    return Unsupported("output_dtype must be FLOAT or FLOAT16");
  return [spread = Spread::Read(reader)](PlanBuilder& builder) -> absl::Status {
    const View& codes = builder.Input(0);
    if (builder.HasInput(2) && builder.Input(2).type != codes.type)
      return Invalid("the zero point's type is not that of the codes");
    SPOTTER_ASSIGN_OR_RETURN(const View scale, spread.Parameter(builder, 1));
    SPOTTER_ASSIGN_OR_RETURN(const View zero, spread.Parameter(builder, 2));
    if (const std::optional<Quantization> one = AsOneForU8(codes.type, scale, zero))
      return builder.SetOutput(Coded(codes, *one));
    const Calculator calculate(builder);
    return calculate.Output(
        kMultiply, calculate(kSubtract, calculate.Cast(codes, DataType::kF32), zero), scale);
  };
}

absl::StatusOr<Operator> DynamicQuantizeLinear(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) -> absl::Status {
    if (!builder.HasOutput(2)) return Invalid("it must have three outputs");
    const Calculator calculate(builder);
    const Shape axes = AllAxes(builder.Input(0).rank());
    SPOTTER_ASSIGN_OR_RETURN(const LineView lines, calculate.Lines(builder.Input(0), axes, true));
    const View& x = lines.view;
    SPOTTER_ASSIGN_OR_RETURN(const View low, calculate.Along(LineOp::kMin, x, axes));
    SPOTTER_ASSIGN_OR_RETURN(const View high, calculate.Along(LineOp::kMax, x, axes));

    SPOTTER_ASSIGN_OR_RETURN(const View scale, builder.NewTemporary(DataType::kF32, {}));
    SPOTTER_RETURN_IF_ERROR(builder.SetOutput(scale, 1));
    SPOTTER_RETURN_IF_ERROR(
        builder.Emit({low, high}, scale, [](cpu::Context&, const Step::Inputs& in, void* out) {
          *static_cast<float*>(out) = Spanning(in).scale;
          return absl::OkStatus();
        }));
    SPOTTER_ASSIGN_OR_RETURN(const View zero, builder.NewTemporary(DataType::kU8, {}));
    SPOTTER_RETURN_IF_ERROR(builder.SetOutput(zero, 2));
    SPOTTER_RETURN_IF_ERROR(
        builder.Emit({low, high}, zero, [](cpu::Context&, const Step::Inputs& in, void* out) {
          *static_cast<uint8_t*>(out) = static_cast<uint8_t>(Spanning(in).zero);
          return absl::OkStatus();
        }));
    SPOTTER_ASSIGN_OR_RETURN(const View codes,
                             builder.NewOutput(DataType::kU8, x.shape, [&](const Shape& shape) {
                               return lines.StridesFor(shape);
                             }));
    const auto run = [size = x.size(), isa = builder.isa()](
                         cpu::Context& context, const Step::Inputs& in, void* out) -> absl::Status {
      SPOTTER_ASSIGN_OR_RETURN(
          const auto copy,
          cpu::Elementwise::Create({.shape = {size},
                                    .a = {DataType::kF32, {1}},
                                    .output = {DataType::kQAsymm8, {1}, Spanning(in)}},
                                   isa));
      return copy.Run(context, in[2], nullptr, out);
    };
    return builder.Emit({low, high, x}, codes, run);
  };
}

}  // namespace spotter::operators
