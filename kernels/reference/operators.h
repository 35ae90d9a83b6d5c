#pragma once

// Each operator as plain loops in double precision: the oracle for the tuned kernels.
// The description must be valid, and the buffers must be as it describes them.

#include <cstdint>

#include "kernels/box_transform.h"
#include "kernels/convolution.h"
#include "kernels/elementwise.h"
#include "kernels/instance_norm.h"
#include "kernels/lines.h"
#include "kernels/pooling.h"
#include "kernels/upsample.h"

namespace spotter::reference {

void BoxTransform(const BoxTransformDesc& desc, const void* boxes, const void* deltas,
                  void* output);

void Convolution(const ConvolutionDesc& desc, const void* input, const void* weights,
                 const void* bias, void* output, const void* residual = nullptr);

// A QASYMM8 convolution's sum, times `multiplier`, before the output's zero is added.
int64_t Requantize(int32_t sum, float multiplier, Rounding rounding);

void Elementwise(const ElementwiseDesc& desc, const void* a, const void* b, void* output);

void InstanceNorm(const InstanceNormDesc& desc, const void* input, void* output,
                  const float* gamma = nullptr, const float* beta = nullptr);

void Lines(const LinesDesc& desc, const void* input, void* output);

void Pooling(const PoolingDesc& desc, const void* input, void* output);

void Upsample(const UpsampleDesc& desc, const float* input, float* output);

}  // namespace spotter::reference
