#pragma once

#include "kernels/tensor.h"

namespace spotter {

// output[..., r, c] = sum over d of a[..., r, d] * b[..., c, d], in F32. The output is row-major.
struct MatrixProductDesc {
  Shape batches;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  // Along each axis of the batches, and then from row to row. The depth is gapless.
  Shape a_strides;
  Shape b_strides;
};

}  // namespace spotter
