#include "kernels/cpu/convolution.h"

#include <utility>

#include "kernels/cpu/convolution/filter.h"

namespace spotter::cpu {
namespace {

// With products twice as fast, Winograd's transforms pay only above this many channel pairs.
constexpr int64_t kMaxDirectBfloatPairs = 512;

// The type and layout that the algorithms work in.
TensorDesc Native(const TensorDesc& tensor) {
  return {.type = tensor.type == DataType::kF16 ? DataType::kF32 : tensor.type,
          .shape = tensor.shape,
          .layout = Layout::kNhwc,
          .quantization = tensor.quantization};
}

absl::StatusOr<Elementwise> CopyBetween(const TensorDesc& from, const TensorDesc& to, Isa isa) {
  return Elementwise::Create({.shape = from.shape, .a = StridedOf(from), .output = StridedOf(to)},
                             isa);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Filter>> PackFilter(const ConvolutionDesc& desc,
                                                         const void* weights, const void* bias,
                                                         Isa isa) {
  SPOTTER_RETURN_IF_ERROR(ValidateFilter(desc));
  SPOTTER_RETURN_IF_ERROR(
      CheckPresent({{"weights", weights}, {"bias", bias, desc.bias.described()}}));
  const TensorDesc native = Native(desc.weights);
  SPOTTER_ASSIGN_OR_RETURN(const Elementwise copy, CopyBetween(desc.weights, native, isa));
  Context context;
  Buffer converted;
  SPOTTER_RETURN_IF_ERROR(copy.Run(context, weights, nullptr, converted.Reserve(ByteSize(native))));
  if (IsQuantized(native.type)) return PackQuantized(desc, converted.data<uint8_t>(), bias, isa);
  switch (ChooseMethod(desc)) {
    case ConvolutionMethod::kWinograd:
      if (FloatPacking(desc, isa) == simd::Packing::kBfloats &&
          native.shape[0] * native.channels() <= kMaxDirectBfloatPairs) {
        return PackGemm(desc, converted.data<float>(), bias, isa);
      }
      return PackWinograd(desc, converted.data<float>(), bias, isa);
    case ConvolutionMethod::kDepthwise:
      return PackDepthwise(desc, converted.data<float>(), bias, isa);
    default:
      return PackGemm(desc, converted.data<float>(), bias, isa);
  }
}

Convolution::Convolution(ConvolutionDesc desc, std::shared_ptr<const Filter> filter)
    : desc_(std::move(desc)), filter_(std::move(filter)) {}

absl::StatusOr<Convolution> Convolution::Create(const ConvolutionDesc& desc,
                                                std::shared_ptr<const Filter> filter) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  if (filter == nullptr || !filter->Fits(desc)) {
    return Invalid("filter: it was not packed for weights ", spotter::ToString(desc.weights.shape),
                   " with this bias, groups and window");
  }
  Convolution plan(desc, std::move(filter));
  SPOTTER_RETURN_IF_ERROR(plan.Stage(plan.desc_.input, Direction::kIn, plan.input_));
  SPOTTER_RETURN_IF_ERROR(plan.Stage(plan.desc_.output, Direction::kOut, plan.output_));
  if (desc.residual_order != Residual::kNone) {
    SPOTTER_RETURN_IF_ERROR(plan.Stage(plan.desc_.residual, Direction::kIn, plan.residual_));
  }
  return plan;
}

absl::StatusOr<Convolution> Convolution::Create(const ConvolutionDesc& desc, const void* weights,
                                                const void* bias, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_ASSIGN_OR_RETURN(auto filter, PackFilter(desc, weights, bias, isa));
  return Create(desc, std::move(filter));
}

absl::Status Convolution::Stage(TensorDesc& tensor, Direction direction,
                                std::optional<Staged>& staged) {
  TensorDesc native = Native(tensor);
  const std::optional<DataType> needed =
      &tensor == &desc_.input ? filter_->Needs(tensor) : std::nullopt;
  if (!needed && tensor.type == native.type && tensor.layout == native.layout)
    return absl::OkStatus();
  native.type = needed.value_or(native.type);
  SPOTTER_ASSIGN_OR_RETURN(Elementwise copy, direction == Direction::kIn
                                                 ? CopyBetween(tensor, native, filter_->isa())
                                                 : CopyBetween(native, tensor, filter_->isa()));
  staged = {staged_bytes_, std::move(copy)};
  staged_bytes_ += RoundUp(ByteSize(native), Buffer::kAlignment);
  tensor = native;
  return absl::OkStatus();
}

absl::Status Convolution::Run(Context& context, const void* input, void* output,
                              const void* residual) const {
  SPOTTER_RETURN_IF_ERROR(CheckApart(input, output));
  SPOTTER_RETURN_IF_ERROR(
      CheckPresent({{"residual", residual, desc_.residual_order != Residual::kNone}}));
  std::byte* staging = context.staging().Reserve(staged_bytes_ + filter_->WorkspaceBytes(desc_));
  const auto bring_in = [&](const std::optional<Staged>& staged, const void*& data) {
    if (!staged) return absl::OkStatus();
    std::byte* copy = staging + staged->offset;
    return staged->copy.Run(context, std::exchange(data, copy), nullptr, copy);
  };
  SPOTTER_RETURN_IF_ERROR(bring_in(input_, input));
  SPOTTER_RETURN_IF_ERROR(bring_in(residual_, residual));
  void* result = output_ ? staging + output_->offset : output;
  filter_->Convolve(context, desc_, {input, residual, result, staging + staged_bytes_});
  return output_ ? output_->copy.Run(context, result, nullptr, output) : absl::OkStatus();
}

}  // namespace spotter::cpu
