#pragma once

// The bounding-box transform's test matrix, shared by every back end.

#include <vector>

#include "kernels/box_transform.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {

BoxTransformDesc BoxTransformOf(DataType type, int64_t boxes, int64_t classes);

// Each size, type and set of parameters.
std::vector<BoxTransformDesc> BoxTransformMatrix();

// Random boxes with deltas that lead to other random boxes, and the reference's result.
struct BoxTransformCase {
  BoxTransformCase(const BoxTransformDesc& desc, Random& random);
  testing::AssertionResult Accepts(const TestTensor& output) const;

  TestTensor boxes;
  TestTensor deltas;
  TestTensor expected;
};

}  // namespace spotter::test
