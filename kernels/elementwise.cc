#include "kernels/elementwise.h"

#include <algorithm>
#include <cmath>

namespace spotter {

absl::Status Validate(const ElementwiseDesc& desc) {
  using enum DataType;
  using enum ElementwiseOp;
  const auto check = [&](absl::string_view name, const Strided& operand,
                         std::initializer_list<DataType> types) {
    if (operand.strides.size() != desc.shape.size()) {
      return Invalid(name, ": strides ", ToString(operand.strides), " do not fit shape ",
                     ToString(desc.shape));
    }
    return CheckTensor(
        name, {.type = operand.type, .shape = desc.shape, .quantization = operand.quantization},
        types);
  };
  const auto check_all = [&](std::initializer_list<DataType> a, std::initializer_list<DataType> b,
                             std::initializer_list<DataType> output) {
    SPOTTER_RETURN_IF_ERROR(check("a", desc.a, a));
    if (!IsUnary(desc.op)) SPOTTER_RETURN_IF_ERROR(check("b", desc.b, b));
    return check("output", desc.output, output);
  };

  const DataType type = desc.a.type;
  const bool activates = desc.activation != Activation{};
  if (activates && !TakesActivation(desc.op)) return Invalid("activation: this op takes none");
  const bool coded = type == kQAsymm8 || desc.output.type == kQAsymm8;
  if (desc.op == kCopy && !activates && !coded) return check_all({type}, {}, {desc.output.type});
  if (TakesActivation(desc.op) && (activates || coded || type == kF32 || type == kBF16))
    return check_all({kF32, kBF16, kQAsymm8}, {kF32, kBF16, kQAsymm8}, {kF32, kBF16, kQAsymm8});
  if (desc.op == kPower || desc.op >= kSqrt) return check_all({kF32, kF64}, {type}, {type});
  return check_all({kF32, kF64, kBool, kU8, kS8, kU16, kS16, kS32, kS64},
                   {desc.op == kCopyIf ? kBool : type}, {IsComparison(desc.op) ? kBool : type});
}

double Apply(ElementwiseOp op, double a, double b) {
  switch (op) {
    using enum ElementwiseOp;
    case kCopy:
    case kCopyIf:
      break;
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return a / b;
    case kMin:
      return std::isnan(b) ? b : std::min(a, b);
    case kMax:
      return std::isnan(b) ? b : std::max(a, b);
    case kPRelu:
      return a < 0 ? a * b : a;
    case kPower:
      return std::pow(a, b);
    case kModulo: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : std::copysign(rest, b);
    }
    case kRemainder:
      return std::fmod(a, b);
    case kEqual:
      return a == b ? 1 : 0;
    case kLess:
      return a < b ? 1 : 0;
    case kLessOrEqual:
      return a <= b ? 1 : 0;
    case kAbs:
      return std::abs(a);
    case kSign:
      return a > 0 ? 1 : a < 0 ? -1 : a;
    case kSqrt:
      return std::sqrt(a);
    case kExp:
      return std::exp(a);
    case kErf:
      return std::erf(a);
    case kTanh:
      return std::tanh(a);
    case kSoftplus:
      return std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)));
    case kLog:
      return std::log(a);
    case kFloor:
      return std::floor(a);
    case kCeil:
      return std::ceil(a);
    case kRound:
      return std::nearbyint(a);
    case kSin:
      return std::sin(a);
    case kCos:
      return std::cos(a);
  }
  return a;
}

}  // namespace spotter
