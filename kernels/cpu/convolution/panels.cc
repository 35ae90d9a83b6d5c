#include "kernels/cpu/convolution/panels.h"

#include <cstring>

namespace spotter::cpu {

ProductTasks::ProductTasks(int64_t tiles, int64_t max_block_tiles, int64_t columns,
                           int64_t panel_width, int threads)
    : blocks_{tiles, CeilDiv(tiles, max_block_tiles)},
      panels_{CeilDiv(columns, panel_width), 1},
      columns_(columns),
      panel_width_(panel_width) {
  if (threads / blocks_.parts() > 1 && panels_.count() > 1) {
    panels_ = {panels_.count(), std::min(panels_.count(), threads / blocks_.parts())};
  } else {
    // Equal tasks in a multiple of the threads end together.
    blocks_ = {tiles, std::min(RoundUp(blocks_.parts(), threads), tiles)};
  }
}

ProductTasks::Task ProductTasks::operator[](int64_t index) const {
  const int64_t block = index / panels_.parts();
  const int64_t range = index % panels_.parts();
  return {.first_tile = blocks_.begin(block),
          .tiles = blocks_.size(block),
          .first_column = panels_.begin(range) * panel_width_,
          .end_column = std::min(panels_.begin(range + 1) * panel_width_, columns_)};
}

void PackPanels(const simd::GemmKernel& kernel, const void* matrix, int64_t column_pitch,
                int64_t columns, int64_t depth, void* panels) {
  constexpr int64_t kWordSize = sizeof(simd::Word);
  auto* to = static_cast<std::byte*>(panels);
  std::memset(to, 0, PackedSize(kernel, columns, depth) * kWordSize);
  for (int64_t first = 0; first < columns; first += kernel.panel_width) {
    const int64_t used = std::min(kernel.panel_width, columns - first);
    const int64_t width = RoundUp(used, kernel.lanes);
    const std::byte* from =
        static_cast<const std::byte*>(matrix) + first * column_pitch * kWordSize;
    for (int64_t k = 0; k < depth; ++k, to += width * kWordSize) {
      for (int64_t j = 0; j < used; ++j) {
        std::memcpy(to + j * kWordSize, from + (j * column_pitch + k) * kWordSize, kWordSize);
      }
    }
  }
}

}  // namespace spotter::cpu
