#pragma once

// What the GEMM and Winograd methods share: how a matrix product is packed and cut up.

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/simd/gemm.h"

namespace spotter::cpu {

// [0, count) cut into `parts` ranges whose sizes differ by at most one.
class EvenSplit {
 public:
  EvenSplit(int64_t count, int64_t parts)
      : parts_(parts), least_(count / parts), longer_(count % parts) {}

  int64_t count() const { return begin(parts_); }
  int64_t parts() const { return parts_; }
  int64_t begin(int64_t part) const { return part * least_ + std::min(part, longer_); }
  int64_t size(int64_t part) const { return least_ + (part < longer_ ? 1 : 0); }

 private:
  int64_t parts_;
  int64_t least_;
  int64_t longer_;  // How many parts have one more.
};

inline EvenSplit SplitIntoTiles(int64_t rows) { return {rows, CeilDiv(rows, simd::kTileRows)}; }

// A block's sums are finished together, in whole panels of up to this many columns.
inline constexpr int64_t kMaxBlockColumns = 64;
inline int64_t BlockColumns(const simd::GemmKernel& kernel) {
  return kMaxBlockColumns / kernel.panel_width * kernel.panel_width;
}

// Cuts a product into tasks: blocks of tiles, and ranges of columns too when the blocks alone would
// leave threads idle.
class ProductTasks {
 public:
  struct Task {
    int64_t first_tile;
    int64_t tiles;
    int64_t first_column;
    int64_t end_column;
  };

  ProductTasks(int64_t tiles, int64_t max_block_tiles, int64_t columns, int64_t panel_width,
               int threads);

  int64_t count() const { return blocks_.parts() * panels_.parts(); }
  Task operator[](int64_t index) const;

 private:
  EvenSplit blocks_;  // Tiles into blocks.
  EvenSplit panels_;  // Panels into ranges.
  int64_t columns_;
  int64_t panel_width_;
};

// Words in the panels of a matrix.
inline int64_t PackedSize(const simd::GemmKernel& kernel, int64_t columns, int64_t depth) {
  return RoundUp(columns, kernel.lanes) * depth;
}

// Packs a matrix whose column j is the `depth` words at matrix + j * column_pitch.
void PackPanels(const simd::GemmKernel& kernel, const void* matrix, int64_t column_pitch,
                int64_t columns, int64_t depth, void* panels);

}  // namespace spotter::cpu
