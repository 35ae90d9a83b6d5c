#include <cmath>
#include <limits>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::reference {

void Pooling(const PoolingDesc& desc, const void* input, void* output) {
  const Window& window = desc.window;
  ForEachElement(desc.output, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    double largest = -std::numeric_limits<double>::infinity();
    double sum = 0;
    int64_t taps = 0;
    for (int64_t i = 0; i < desc.kernel.height; ++i) {
      for (int64_t j = 0; j < desc.kernel.width; ++j) {
        const int64_t row = y * window.stride.height - window.pad_before.height + i;
        const int64_t column = x * window.stride.width - window.pad_before.width + j;
        const bool inside =
            row >= 0 && row < desc.input.height() && column >= 0 && column < desc.input.width();
        if (inside || desc.mode == PoolingMode::kAverageWithPadding) ++taps;
        if (!inside) continue;
        const double value = Read(desc.input.type, input, OffsetOf(desc.input, n, c, row, column));
        if (value > largest || std::isnan(value)) largest = value;
        sum += value;
      }
    }
    const double pooled =
        desc.mode == PoolingMode::kMax ? largest : sum / static_cast<double>(taps);
    Write(desc.output.type, output, OffsetOf(desc.output, n, c, y, x), pooled);
  });
}

}  // namespace spotter::reference
