#pragma once

#include "kernels/cpu/elementwise.h"

namespace spotter::cpu::simd {

// The most elements in a sheet: small enough that the lines of a transposition stay in L1.
inline constexpr int64_t kSheetSize = 4096;

struct ElementwiseKernels {
  // The operations that take an activation, with any strides: on F32, and on a mix with BF16 and
  // QASYMM8.
  Elementwise::Kernel compute;
  Elementwise::Kernel compute_stored;
  // F32 operations from kSqrt to kSoftplus, with any strides.
  Elementwise::Kernel function;
  // Copies of bytes, or between F32 and F16 or BF16, to an output whose columns are adjacent. In
  // the input, `copy` needs adjacent columns and `transpose` adjacent rows.
  Elementwise::Kernel copy;
  Elementwise::Kernel transpose;
};

ElementwiseKernels SelectElementwise(Isa isa);

}  // namespace spotter::cpu::simd
