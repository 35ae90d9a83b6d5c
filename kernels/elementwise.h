#pragma once

#include "kernels/activation.h"
#include "kernels/tensor.h"

namespace spotter {

// How an operand's elements lie in memory. Strides count elements; 0 repeats along that axis, and
// a negative one walks backwards from the operand's address.
struct Strided {
  DataType type = DataType::kNone;
  Shape strides;
  Quantization quantization;  // For QASYMM8.
};

// Its codes count as plain numbers.
inline Strided StridedOf(const TensorDesc& tensor) { return {tensor.type, StridesOf(tensor)}; }

enum class ElementwiseOp {
  kCopy,  // Of `a` alone, converting the type. Integer types truncate.

  // These take an activation, and any mix of F32, BF16 and QASYMM8. Integers wrap around.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,  // Integers truncate, and fail when divided by 0.
  kMin,     // NaN wins.
  kMax,
  kPRelu,  // a < 0 ? a * b : a

  kPower,      // Floats only.
  kModulo,     // With the sign of b.
  kRemainder,  // With the sign of a.
  kCopyIf,     // `b` is BOOL. Where it is false, the output is left as it was.

  // The output is BOOL.
  kEqual,
  kLess,
  kLessOrEqual,

  // Of `a` alone.
  kAbs,
  kSign,
  // Likewise, and floats only.
  kSqrt,
  kExp,
  kErf,
  kTanh,
  kSoftplus,
  kLog,
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kSin,
  kCos,
};

constexpr bool IsUnary(ElementwiseOp op) {
  return op == ElementwiseOp::kCopy || op >= ElementwiseOp::kAbs;
}
constexpr bool IsComparison(ElementwiseOp op) {
  return op >= ElementwiseOp::kEqual && op <= ElementwiseOp::kLessOrEqual;
}
constexpr bool TakesActivation(ElementwiseOp op) { return op <= ElementwiseOp::kPRelu; }

// output = activation(a op b) at each index of `shape`. With strides, that covers broadcasting,
// slicing, transposing and changing layout. But for what the operations say, all three have one
// type, which is neither F16 nor BF16.
struct ElementwiseDesc {
  ElementwiseOp op = ElementwiseOp::kCopy;
  Shape shape;
  Strided a;
  Strided b;
  Strided output;
  Activation activation;  // F32, BF16 and QASYMM8 only.
};

absl::Status Validate(const ElementwiseDesc& desc);

// What `op` means for one pair of floats. A comparison gives 0 or 1.
double Apply(ElementwiseOp op, double a, double b);

}  // namespace spotter
