#pragma once

#include "kernels/activation.h"
#include "kernels/tensor.h"

namespace spotter {

// How an operand's elements lie in memory. Strides count elements; 0 repeats along that axis, and
// a negative one walks backwards from the operand's address.
struct Strided {
  DataType type = DataType::kNone;
  Shape strides;
};

inline Strided StridedOf(const TensorDesc& tensor) { return {tensor.type, StridesOf(tensor)}; }

enum class ElementwiseOp {
  kCopy,  // Of `a` alone, converting the type. Integer types truncate.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,  // Integers truncate, and fail when divided by 0.
};

// output = activation(a op b) at each index of `shape`. With strides, that covers broadcasting,
// slicing, transposing and changing layout.
struct ElementwiseDesc {
  ElementwiseOp op = ElementwiseOp::kCopy;
  Shape shape;
  Strided a;  // For arithmetic all three are F32, S32 or S64.
  Strided b;
  Strided output;
  Activation activation;  // F32 only.
};

absl::Status Validate(const ElementwiseDesc& desc);

}  // namespace spotter
