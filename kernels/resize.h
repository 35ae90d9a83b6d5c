#pragma once

#include "kernels/tensor.h"

namespace spotter {

// Along an axis of length I that becomes O, output o is centred at p = (o + 0.5) * I / O - 0.5.
// Taps outside the input take the nearest edge, and no filter widens when it shrinks.
enum class ResizeMode {
  kNearest,   // Copies input floor(o * I / O), with no half-pixel shift.
  kLinear,    // Two taps around p.
  kArea,      // The mean of what the output covers. If an axis grows, two taps, as in OpenCV.
  kCubic,     // Four taps of Keys' filter with a = -0.75.
  kLanczos4,  // Eight taps.
};

// Resamples to the output's height and width. U8 results are rounded and saturated.
// NHWC has every mode; NCHW has nearest, linear and cubic; blocked layouts have nearest and linear.
struct ResizeDesc {
  TensorDesc input;  // U8, F32 or F16.
  TensorDesc output;
  ResizeMode mode = ResizeMode::kLinear;
};

absl::Status Validate(const ResizeDesc& desc);

absl::string_view ToString(ResizeMode mode);

// The same memory described as NHWC: each plane of NCHW, or block of channels, is a picture.
TensorDesc AsNhwc(const TensorDesc& tensor);

}  // namespace spotter
