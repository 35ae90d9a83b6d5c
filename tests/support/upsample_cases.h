#pragma once

// The upsample's test matrix, shared by every back end.

#include <vector>

#include "kernels/upsample.h"

namespace spotter::test {

inline UpsampleDesc UpsampleOf(const Shape& input, Extent factor,
                               UpsampleMode mode = UpsampleMode::kNearest) {
  const Shape output = {input[0], input[1], input[2] * factor.height, input[3] * factor.width};
  return {.input = {DataType::kF32, input, Layout::kNhwc},
          .output = {DataType::kF32, output, Layout::kNhwc},
          .factor = factor,
          .mode = mode};
}

// 64 nearest cases. Inputs come from U(-1, 1), and results must be exact.
inline std::vector<UpsampleDesc> UpsampleMatrix() {
  std::vector<UpsampleDesc> matrix;
  for (const Extent factor : {Extent{1, 1}, {1, 2}, {2, 1}, {2, 2}}) {
    for (const Extent size : {Extent{1, 1}, {1, 8}, {8, 1}, {8, 8}}) {
      for (const int channels : {4, 8, 28, 32}) {
        matrix.push_back(UpsampleOf({1, channels, size.height, size.width}, factor));
      }
    }
  }
  return matrix;
}

}  // namespace spotter::test
