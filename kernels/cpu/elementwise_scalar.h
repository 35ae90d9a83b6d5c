#pragma once

#include "kernels/cpu/elementwise.h"

namespace spotter::cpu {

// One element at a time, for the types and operations that take no time in a network: shapes,
// indices and masks. It knows neither activations nor codes.
Elementwise::Kernel ScalarKernel(const ElementwiseDesc& desc);

}  // namespace spotter::cpu
