#include "kernels/convolution.h"

#include <cmath>

namespace spotter {
namespace {

// With fewer channels on either side, Winograd's transforms cost more than they save.
constexpr int64_t kMinWinogradChannels = 16;

// Keeps both shifts of the fixed-point rule inside an int32.
constexpr float kMinMultiplier = 0x1p-31f;
constexpr float kMaxMultiplier = 0x1p20f;
// Products of two codes that an int32 can sum.
constexpr int64_t kMaxQuantizedDepth = INT32_MAX / (255 * 255);

absl::Status CheckRounding(const ConvolutionDesc& desc) {
  if (desc.input.type != DataType::kQAsymm8 || desc.output.type != DataType::kQAsymm8 ||
      desc.rounding != Rounding::kFixedPoint) {
    return absl::OkStatus();
  }
  if (!desc.Requantizes() || !desc.filter_quantization.empty()) {
    return Unsupported(
        "rounding: with kFixedPoint, activation and residual_order must be none, the bias must be "
        "S32, and the filters must share one scale");
  }
  const float multiplier = OutputMultiplier(desc);
  if (multiplier < kMinMultiplier || multiplier > kMaxMultiplier) {
    return Unsupported("output: scale ", desc.output.quantization.scale, " gives a multiplier of ",
                       multiplier, ", outside 2^-31 to 2^20");
  }
  return absl::OkStatus();
}

absl::Status CheckFilterQuantization(const ConvolutionDesc& desc) {
  if (desc.filter_quantization.empty()) return absl::OkStatus();
  if (desc.weights.type != DataType::kQAsymm8 ||
      std::ssize(desc.filter_quantization) != desc.weights.shape[0]) {
    return Invalid("filter_quantization needs QASYMM8 weights, and one entry per filter");
  }
  TensorDesc filter = {DataType::kQAsymm8};
  for (const Quantization& quantization : desc.filter_quantization) {
    filter.quantization = quantization;
    SPOTTER_RETURN_IF_ERROR(CheckTensor("filter_quantization", filter, {filter.type}));
  }
  return absl::OkStatus();
}

// An output or a residual.
absl::Status CheckResult(absl::string_view name, const TensorDesc& tensor, const TensorDesc& input,
                         const Shape& shape) {
  using enum DataType;
  const bool converts = input.layout == Layout::kNhwc && input.type != kF16 &&
                        (tensor.type == kF32 || tensor.type == kBF16 || tensor.type == kQAsymm8);
  return CheckLike(name, tensor, {converts ? tensor.type : input.type, {}, input.layout}, shape);
}

absl::Status CheckSums(const ConvolutionDesc& desc, const Shape& shape) {
  if (desc.activation != Activation{} || desc.residual_order != Residual::kNone ||
      desc.bias.type == DataType::kF32) {
    return Invalid("output: S32 sums take no activation, residual or F32 bias");
  }
  return CheckLike("output", desc.output, {DataType::kS32, {}, Layout::kNhwc}, shape);
}

}  // namespace

bool ConvolutionDesc::Requantizes() const {
  return input.type == DataType::kQAsymm8 && output.type == DataType::kQAsymm8 &&
         bias.type != DataType::kF32 && activation == Activation{} &&
         residual_order == Residual::kNone;
}

absl::Status ValidateFilter(const ConvolutionDesc& desc) {
  using enum DataType;
  const TensorDesc& weights = desc.weights;
  SPOTTER_RETURN_IF_ERROR(CheckPicture("weights", weights, {kF32, kF16, kQAsymm8}));
  if (weights.pixel_stride != 0) {
    return Invalid("weights: pixel_stride is ", weights.pixel_stride, ", but must be 0");
  }
  const int64_t filters = weights.shape[0];
  if (desc.groups < 1 || filters % desc.groups != 0) {
    return Invalid("groups is ", desc.groups, ", but must divide the ", filters,
                   " output channels");
  }
  const int64_t depth = ElementCount(weights.shape) / filters;
  if (weights.type == kQAsymm8 && depth > kMaxQuantizedDepth) {
    return Unsupported("weights: ", depth,
                       " per filter could overflow the int32 sum; the limit is ",
                       kMaxQuantizedDepth);
  }
  SPOTTER_RETURN_IF_ERROR(CheckFilterQuantization(desc));
  if (!desc.bias.described()) return absl::OkStatus();
  const DataType for_codes = desc.bias.type == kF32 ? kF32 : kS32;
  return CheckLike("bias", desc.bias, {weights.type == kQAsymm8 ? for_codes : weights.type},
                   {filters});
}

absl::Status Validate(const ConvolutionDesc& desc) {
  using enum DataType;
  SPOTTER_RETURN_IF_ERROR(CheckPicture("input", desc.input, {kF32, kF16, kQAsymm8, kBF16}));
  const TensorDesc like_weights =
      desc.input.type == kBF16 ? TensorDesc{kF32, {}, Layout::kNhwc} : desc.input;
  SPOTTER_RETURN_IF_ERROR(CheckLike("weights", desc.weights, like_weights, desc.weights.shape));
  SPOTTER_RETURN_IF_ERROR(ValidateFilter(desc));
  if (desc.weights.channels() * desc.groups != desc.input.channels()) {
    return Invalid("weights: shape is ", ToString(desc.weights.shape), " with groups ", desc.groups,
                   ", but the input has ", desc.input.channels(), " channels");
  }
  SPOTTER_ASSIGN_OR_RETURN(const Extent extent,
                           OutputExtent(desc.window, desc.weights.extent(), desc.input.extent()));
  const Shape shape = {desc.input.batch(), desc.weights.shape[0], extent.height, extent.width};
  if (!desc.output_table.empty() &&
      (desc.output.type != kQAsymm8 || desc.output_table.size() != 256)) {
    return Invalid("output_table needs a QASYMM8 output, and 256 entries");
  }
  if (desc.input.type == kQAsymm8 && desc.output.type == kS32) return CheckSums(desc, shape);
  SPOTTER_RETURN_IF_ERROR(CheckResult("output", desc.output, desc.input, shape));
  SPOTTER_RETURN_IF_ERROR(CheckRounding(desc));
  if (desc.residual_order == Residual::kNone) return absl::OkStatus();
  return CheckResult("residual", desc.residual, desc.input, shape);
}

absl::Status ValidateDilated(const ConvolutionDesc& desc) {
  if (desc.groups != 1) return Invalid("groups is ", desc.groups, ", but must be 1");
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckTensor("input", desc.input, {desc.weights.type}));
  SPOTTER_RETURN_IF_ERROR(CheckTensor("output", desc.output, {desc.input.type}));
  if (desc.input.type != DataType::kQAsymm8) {
    return desc.residual_order == Residual::kNone
               ? absl::OkStatus()
               : CheckTensor("residual", desc.residual, {desc.input.type});
  }
  if (desc.Requantizes() && desc.filter_quantization.empty() && desc.output_table.empty())
    return absl::OkStatus();
  return Unsupported(
      "for QASYMM8, activation and residual_order must be none, the bias must be S32, and "
      "filter_quantization and output_table must be empty");
}

ConvolutionMethod ChooseMethod(const ConvolutionDesc& desc) {
  const TensorDesc& weights = desc.weights;
  if (weights.shape.size() != 4 || weights.type == DataType::kQAsymm8) {
    return ConvolutionMethod::kGemm;
  }
  const int64_t filters = weights.shape[0];
  if (desc.groups > 1 && desc.groups == filters && weights.channels() == 1) {
    return ConvolutionMethod::kDepthwise;
  }
  const bool winograd = desc.groups == 1 && weights.extent() == Extent{3, 3} &&
                        desc.window.stride == Extent{1, 1} &&
                        desc.window.dilation == Extent{1, 1} && filters >= kMinWinogradChannels &&
                        weights.channels() >= kMinWinogradChannels;
  return winograd ? ConvolutionMethod::kWinograd : ConvolutionMethod::kGemm;
}

float OutputMultiplier(const ConvolutionDesc& desc, int64_t filter) {
  return desc.input.quantization.scale * desc.QuantizationOf(filter).scale /
         desc.output.quantization.scale;
}

FixedPoint ToFixedPoint(float multiplier) {
  int exponent = 0;
  // A float has 24 significant bits, so this product is a whole number below 2^31.
  const float fraction = std::frexp(multiplier, &exponent) * 0x1p31f;
  return {static_cast<int32_t>(fraction), -exponent};
}

}  // namespace spotter
