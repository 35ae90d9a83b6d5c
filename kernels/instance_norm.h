#pragma once

#include "kernels/activation.h"
#include "kernels/tensor.h"

namespace spotter {

// y = gamma * (x - mean) / sqrt(variance + epsilon) + beta over each H x W plane, then the
// activation. Input and output may be the same buffer.
struct InstanceNormDesc {
  TensorDesc input;   // F32 or F16; NCHW or NHWC.
  TensorDesc output;  // Optional: it inherits the input's description.
  float gamma = 1;
  float beta = 0;
  float epsilon = 1e-12f;
  // Takes gamma and beta from two arrays of C floats, not from the scalars above.
  bool per_channel = false;
  // Keeps the statistics of an F16 tensor in F32. The CPU always does.
  bool mixed_precision = true;
  Activation activation;
  // Neighbouring channels that share their statistics, as in group normalization. More than 1
  // needs NHWC and the CPU.
  int64_t group_size = 1;

  const TensorDesc& actual_output() const { return output.described() ? output : input; }
};

absl::Status Validate(const InstanceNormDesc& desc);

}  // namespace spotter
