#pragma once

#include "kernels/cpu/elementwise.h"

namespace spotter::cpu::simd {

struct ElementwiseKernels {
  // F32 arithmetic and activations, with any strides.
  Elementwise::Kernel compute;
  // Copies between F32 and F16 to an output whose columns are adjacent. In the input, `copy` needs
  // adjacent columns and `transpose` adjacent rows.
  Elementwise::Kernel copy;
  Elementwise::Kernel transpose;
};

ElementwiseKernels SelectElementwise(Isa isa);

}  // namespace spotter::cpu::simd
