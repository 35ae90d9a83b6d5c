#pragma once

// The instance normalization's test matrix, shared by every back end.

#include <vector>

#include "kernels/instance_norm.h"
#include "tests/support/test_tensor.h"

namespace spotter::test {

// Each type, shape and layout, in place (no output described) and not, with random scalars.
// Inputs come from U(1, 2).
inline std::vector<InstanceNormDesc> InstanceNormMatrix(Random& random) {
  using enum DataType;
  const TensorDesc inputs[] = {
      {kF32, {3, 1, 7, 2}},     {kF32, {3, 5, 7, 7}},   {kF32, {2, 37, 13, 27}},
      {kF32, {3, 21, 64, 128}}, {kF16, {1, 1, 11, 11}}, {kF16, {1, 7, 13, 27}},
      {kF16, {2, 17, 27, 31}},  {kF16, {4, 2, 13, 27}}, {kF16, {5, 3, 11, 11}}};
  const auto draw = [&](float low, float high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  std::vector<InstanceNormDesc> matrix;
  for (TensorDesc input : inputs) {
    for (const Layout layout : {Layout::kNchw, Layout::kNhwc}) {
      input.layout = layout;
      for (const TensorDesc& output : {input, TensorDesc{}}) {
        matrix.push_back({input, output, draw(1, 2), draw(-2, 2), draw(1e-16f, 1e-12f)});
      }
    }
  }
  return matrix;
}

// For F16 that is a few units in the last place of results up to 6.
inline Tolerance InstanceNormTolerance(DataType type) {
  return {.abs = type == DataType::kF32 ? 0.0015 : 0.02};
}

}  // namespace spotter::test
