#include "kernels/cpu/elementwise_scalar.h"

#include <algorithm>

#include "kernels/element_type.h"

namespace spotter::cpu {
namespace {

using Loop = Elementwise::Loop;
using Sheet = Elementwise::Sheet;

// Calls visit(a, b, output) for each element, along the sheet's longer side.
template <typename A, typename B, typename Out, typename Visit>
void ForEachScalar(const Sheet& sheet, const Visit& visit) {
  const bool tall = sheet.rows.count > sheet.columns.count;
  const Loop outer = tall ? sheet.columns : sheet.rows;
  const Loop inner = tall ? sheet.rows : sheet.columns;
  for (int64_t i = 0; i < outer.count; ++i) {
    const A* a = static_cast<const A*>(sheet.a) + i * outer.a;
    const B* b = static_cast<const B*>(sheet.b) + i * outer.b;
    Out* output = static_cast<Out*>(sheet.output) + i * outer.output;
    for (int64_t j = 0; j < inner.count; ++j)
      visit(a[j * inner.a], b[j * inner.b], output[j * inner.output]);
  }
}

template <typename In, typename Out>
void Convert(const ElementwiseDesc& /*desc*/, const Sheet& sheet) {
  ForEachScalar<In, In, Out>(sheet, [](In a, In, Out& out) { out = ConvertElement<Out>(a); });
}

int64_t Divide(ElementwiseOp op, int64_t a, int64_t b) {
  // The one quotient that overflows would trap.
  if (b == -1) return op == ElementwiseOp::kDivide ? -static_cast<uint64_t>(a) : 0;
  if (op == ElementwiseOp::kDivide) return a / b;
  const int64_t rest = a % b;
  return op == ElementwiseOp::kModulo && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t ApplyToIntegers(ElementwiseOp op, int64_t a, int64_t b, const Sheet& sheet) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (op) {
    using enum ElementwiseOp;
    case kAdd:
      return x + y;
    case kSubtract:
      return x - y;
    case kMultiply:
      return x * y;
    case kMin:
      return std::min(a, b);
    case kMax:
      return std::max(a, b);
    case kPRelu:
      return a < 0 ? x * y : x;
    case kAbs:
      return a < 0 ? -x : x;
    case kSign:
      return std::clamp<int64_t>(a, -1, 1);
    default:
      if (b != 0) return Divide(op, a, b);
      *sheet.divided_by_zero = true;
      return 0;
  }
}

template <typename T>
void Compute(const ElementwiseDesc& desc, const Sheet& sheet) {
  const ElementwiseOp op = desc.op;
  if (op == ElementwiseOp::kCopyIf) {
    ForEachScalar<T, bool, T>(sheet, [](T a, bool b, T& out) { out = b ? a : out; });
  } else if (IsComparison(op)) {
    const bool if_less = op != ElementwiseOp::kEqual;
    const bool if_equal = op != ElementwiseOp::kLess;
    ForEachScalar<T, T, bool>(
        sheet, [&](T a, T b, bool& out) { out = a < b ? if_less : a == b && if_equal; });
  } else if constexpr (std::is_floating_point_v<T>) {
    ForEachScalar<T, T, T>(sheet, [&](T a, T b, T& out) { out = static_cast<T>(Apply(op, a, b)); });
  } else {
    ForEachScalar<T, T, T>(
        sheet, [&](T a, T b, T& out) { out = static_cast<T>(ApplyToIntegers(op, a, b, sheet)); });
  }
}

}  // namespace

Elementwise::Kernel ScalarKernel(const ElementwiseDesc& desc) {
  return WithElementType(desc.a.type, [&]<typename In>(In) -> Elementwise::Kernel {
    if constexpr (!kIsShortFloat<In>) {
      if (desc.op != ElementwiseOp::kCopy) return Compute<In>;
    }
    return WithElementType(desc.output.type, []<typename Out>(Out) -> Elementwise::Kernel {
      return Convert<In, Out>;
    });
  });
}

}  // namespace spotter::cpu
