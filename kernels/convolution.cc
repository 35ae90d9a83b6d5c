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

absl::Status CheckQuantized(const ConvolutionDesc& desc) {
  if (desc.activation != Activation{} || desc.residual_order != Residual::kNone) {
    return Unsupported("activation and residual_order must be none for QASYMM8");
  }
  const float multiplier = OutputMultiplier(desc);
  if (multiplier < kMinMultiplier || multiplier > kMaxMultiplier) {
    return Unsupported("output: scale ", desc.output.quantization.scale, " gives a multiplier of ",
                       multiplier, ", outside 2^-31 to 2^20");
  }
  return absl::OkStatus();
}

}  // namespace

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
  if (!desc.bias.described()) return absl::OkStatus();
  return CheckLike("bias", desc.bias, {weights.type == kQAsymm8 ? kS32 : weights.type}, {filters});
}

absl::Status Validate(const ConvolutionDesc& desc) {
  using enum DataType;
  SPOTTER_RETURN_IF_ERROR(CheckPicture("input", desc.input, {kF32, kF16, kQAsymm8}));
  SPOTTER_RETURN_IF_ERROR(CheckLike("weights", desc.weights, desc.input, desc.weights.shape));
  SPOTTER_RETURN_IF_ERROR(ValidateFilter(desc));
  if (desc.weights.channels() * desc.groups != desc.input.channels()) {
    return Invalid("weights: shape is ", ToString(desc.weights.shape), " with groups ", desc.groups,
                   ", but the input has ", desc.input.channels(), " channels");
  }
  SPOTTER_ASSIGN_OR_RETURN(const Extent extent,
                           OutputExtent(desc.window, desc.weights.extent(), desc.input.extent()));
  const Shape shape = {desc.input.batch(), desc.weights.shape[0], extent.height, extent.width};
  SPOTTER_RETURN_IF_ERROR(CheckLike("output", desc.output, desc.input, shape));
  if (desc.input.type == kQAsymm8) return CheckQuantized(desc);
  if (desc.residual_order == Residual::kNone) return absl::OkStatus();
  return CheckLike("residual", desc.residual, desc.input, shape);
}

absl::Status ValidateDilated(const ConvolutionDesc& desc) {
  if (desc.groups != 1) return Invalid("groups is ", desc.groups, ", but must be 1");
  return Validate(desc);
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

float OutputMultiplier(const ConvolutionDesc& desc) {
  return desc.input.quantization.scale * desc.weights.quantization.scale /
         desc.output.quantization.scale;
}

FixedPoint ToFixedPoint(float multiplier) {
  int exponent = 0;
  // A float has 24 significant bits, so this product is a whole number below 2^31.
  const float fraction = std::frexp(multiplier, &exponent) * 0x1p31f;
  return {static_cast<int32_t>(fraction), -exponent};
}

}  // namespace spotter
