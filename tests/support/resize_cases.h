#pragma once

// Resize's test matrices, shared by every back end.

#include <vector>

#include "kernels/resize.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {

// In a blocked layout, `channels` must be a multiple of the block.
ResizeDesc ResizeOf(ResizeMode mode, DataType type, Layout layout, int64_t batch, int64_t channels,
                    Extent from, Extent to);

// NHWC pictures in all five modes, U8 and F32.
std::vector<ResizeDesc> ResizeImageMatrix();
// NCHW in nearest and linear, F32 and F16: every shape with extents from 1 to 4, and a few more.
std::vector<ResizeDesc> ResizePlanarMatrix();
// The same sweep in NCHW44 (F32) and NCHW88 (F16).
std::vector<ResizeDesc> ResizeBlockedMatrix();

// Random input, an output that starts out random, and the reference's result.
struct ResizeCase {
  ResizeCase(ResizeDesc description, Random& random);
  // A failure names the mode and both shapes.
  testing::AssertionResult Accepts(const TestTensor& result) const;

  ResizeDesc desc;
  TestTensor input;
  TestTensor output;
  TestTensor expected;
};

}  // namespace spotter::test
