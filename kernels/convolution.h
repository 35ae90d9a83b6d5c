#pragma once

#include <cstdint>

#include "kernels/activation.h"
#include "kernels/tensor.h"
#include "kernels/window.h"

namespace spotter {

// How a QASYMM8 convolution scales its int32 sum by M = input scale * weight scale / output scale.
enum class Rounding {
  // M as a 31-bit fraction and a shift: ties go up in the product, away from zero in the shift.
  kFixedPoint,
  // Once, in float, ties to even, as ONNX's QLinearConv does.
  kOnceToEven,
};

// output[n,k,y,x] = bias[k] + sum of weights[k,c,i,j] * input[n,c,tap(y,i),tap(x,j)] over k's
// group of channels, then the residual and the activation. Taps outside the input add nothing.
struct ConvolutionDesc {
  TensorDesc input;    // F32, F16 or QASYMM8; NCHW or NHWC.
  TensorDesc weights;  // [K, C / groups, kh, kw], in the input's type and layout.
  TensorDesc bias;     // Optional. [K] of the input's type, or S32 for QASYMM8.
  TensorDesc output;
  Window window;
  int64_t groups = 1;
  Rounding rounding = Rounding::kFixedPoint;

  // Float types only.
  Activation activation;
  Residual residual_order = Residual::kNone;
  TensorDesc residual;  // Like the output. Read unless residual_order is kNone.
};

absl::Status Validate(const ConvolutionDesc& desc);

// The part of Validate that needs no input: weights, bias and groups.
absl::Status ValidateFilter(const ConvolutionDesc& desc);

// As Validate, for the plain dilated convolution that every back end has: one group.
absl::Status ValidateDilated(const ConvolutionDesc& desc);

enum class ConvolutionMethod {
  kGemm,       // Patches times a weight matrix. The patches are gathered implicitly.
  kWinograd,   // Fewer multiplications, for float 3x3 with stride 1 and no dilation.
  kDepthwise,  // Float, several groups of one input and one output channel each.
};

// The algorithm that the CPU uses. It does not validate, and takes any description.
ConvolutionMethod ChooseMethod(const ConvolutionDesc& desc);

// M, in float as both rounding rules define it.
float OutputMultiplier(const ConvolutionDesc& desc);

// M = fraction * 2^-31 * 2^-shift, with fraction in [2^30, 2^31).
struct FixedPoint {
  int32_t fraction = 0;
  int shift = 0;
};
FixedPoint ToFixedPoint(float multiplier);

}  // namespace spotter
