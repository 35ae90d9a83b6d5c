#pragma once

// The dilated convolution's test matrix, shared by every back end.

#include <string>
#include <vector>

#include "kernels/convolution.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {

struct ConvolutionShape {
  std::string name;
  Shape input;    // [N, C, H, W]
  Shape weights;  // [K, C / groups, kh, kw]
  Window window;
};

// Five small shapes, named S1 to S5, and five large ones, named L1 to L5.
std::vector<ConvolutionShape> DilatedConvolutionShapes();

// With a bias. QASYMM8 tensors all have scale 2/255 and zero 10.
ConvolutionDesc ConvolutionOf(const ConvolutionShape& shape, DataType type, Layout layout);

// Random tensors and the reference's result. Floats come from U(-1, 1), codes from 0 to
// `largest_code`.
struct ConvolutionCase {
  ConvolutionCase(const ConvolutionDesc& desc, Random& random, int largest_code = 137);
  testing::AssertionResult Accepts(const TestTensor& output) const;

  TestTensor input;
  TestTensor weights;
  TestTensor bias;
  TestTensor residual;
  TestTensor expected;
};

}  // namespace spotter::test
