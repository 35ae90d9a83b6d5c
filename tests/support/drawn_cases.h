#pragma once

// Random cases that the CPU's and the devices' kernels share. Call those named Draw inside
// rc::check.

#include "kernels/elementwise.h"
#include "kernels/letterbox.h"
#include "kernels/pooling.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {

struct Source {
  SourceLayout layout;
  int64_t bytes;  // Up to its last sample.
};

Source RandomRgb(Random& random);
Source RandomYuv(Random& random);
LetterboxDesc RandomLetterbox(Random& random, const SourceLayout& source);

// An operand with its axes in any order, with gaps, and perhaps repeated along some axes.
TestTensor DrawOperand(DataType type, const Shape& shape, bool may_repeat, Strided& operand,
                       Random& random);

// The maximum may be of F32, QASYMM8 or `narrow_type`.
PoolingDesc DrawPooling(DataType narrow_type);

}  // namespace spotter::test
