#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"
#include "kernels/reference/resize.h"

namespace spotter::reference {

void Upsample(const UpsampleDesc& desc, const float* input, float* output) {
  if (desc.mode == UpsampleMode::kBilinear) {
    return Resize({desc.input, desc.output, ResizeMode::kLinear}, input, output);
  }
  ForEachElement(desc.output, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    output[OffsetOf(desc.output, n, c, y, x)] =
        input[OffsetOf(desc.input, n, c, y / desc.factor.height, x / desc.factor.width)];
  });
}

}  // namespace spotter::reference
