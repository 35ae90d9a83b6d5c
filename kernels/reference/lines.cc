#include <cmath>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::reference {

void Lines(const LinesDesc& desc, const void* input, void* output) {
  using enum LineOp;
  const ElementwiseOp fold = desc.op == kSum || desc.op == kMean ? ElementwiseOp::kAdd
                             : desc.op == kProduct               ? ElementwiseOp::kMultiply
                             : desc.op == kMin                   ? ElementwiseOp::kMin
                                                                 : ElementwiseOp::kMax;
  for (int64_t line = 0; line < desc.outer * desc.inner; ++line) {
    const auto offset = [&](int64_t i) {
      return (line / desc.inner * desc.length + i) * desc.inner + line % desc.inner;
    };
    const auto at = [&](int64_t i) { return Read(desc.type, input, offset(i)); };
    double total = at(0);
    for (int64_t i = 1; i < desc.length; ++i) total = Apply(fold, total, at(i));
    if (desc.op != kSoftmax) {
      if (desc.op == kMean) total /= static_cast<double>(desc.length);
      Write(desc.type, output, line, IsFloat(desc.type) ? total : std::trunc(total));
      continue;
    }
    double sum = 0;
    for (int64_t i = 0; i < desc.length; ++i) sum += std::exp(at(i) - total);
    for (int64_t i = 0; i < desc.length; ++i)
      Write(desc.type, output, offset(i), std::exp(at(i) - total) / sum);
  }
}

}  // namespace spotter::reference
