#pragma once

#include <cstdint>
#include <vector>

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
  TensorDesc input;    // F32, F16 or QASYMM8 in NCHW or NHWC, or BF16 in NHWC.
  TensorDesc weights;  // [K, C / groups, kh, kw], in the input's type (F32 for BF16) and layout.
  TensorDesc bias;     // Optional. [K] of the input's type; for QASYMM8, S32 or F32.
  // Of the input's type. In NHWC, F32, BF16 and QASYMM8 may also give each other, and QASYMM8 may
  // give its sums as S32.
  TensorDesc output;
  Window window;
  int64_t groups = 1;
  Rounding rounding = Rounding::kFixedPoint;

  // These work on real values: with either, QASYMM8 sums are scaled in float.
  Activation activation;
  Residual residual_order = Residual::kNone;
  TensorDesc residual;  // Typed as the output may be. Read unless residual_order is kNone.

  // Lets a CPU that gains by it round F32 weights and inputs to BF16. The sums stay F32.
  bool may_round_operands = false;

  // Optional: one per filter, in place of weights.quantization.
  std::vector<Quantization> filter_quantization;
  // Optional: 256 codes. Each QASYMM8 output is replaced by the one at its index, which applies any
  // function of one value for the price of a lookup.
  std::vector<uint8_t> output_table;

  Quantization QuantizationOf(int64_t filter) const {
    return filter_quantization.empty() ? weights.quantization : filter_quantization[filter];
  }
  // The sums become output codes by `rounding`, with no real values in between.
  bool Requantizes() const;
};

absl::Status Validate(const ConvolutionDesc& desc);

// The part of Validate that needs no input: weights, bias and groups.
absl::Status ValidateFilter(const ConvolutionDesc& desc);

// As Validate, for the plain dilated convolution that every back end has: one group, one type,
// and for QASYMM8 one scale and nothing fused.
absl::Status ValidateDilated(const ConvolutionDesc& desc);

enum class ConvolutionMethod {
  kGemm,       // Patches times a weight matrix. The patches are gathered implicitly.
  kWinograd,   // Fewer multiplications, for float 3x3 with stride 1 and no dilation.
  kDepthwise,  // Float, several groups of one input and one output channel each.
};

// The algorithm that the CPU uses. It does not validate, and takes any description.
ConvolutionMethod ChooseMethod(const ConvolutionDesc& desc);

// M, in float as both rounding rules define it.
float OutputMultiplier(const ConvolutionDesc& desc, int64_t filter = 0);

// M = fraction * 2^-31 * 2^-shift, with fraction in [2^30, 2^31).
struct FixedPoint {
  int32_t fraction = 0;
  int shift = 0;
};
FixedPoint ToFixedPoint(float multiplier);

}  // namespace spotter
