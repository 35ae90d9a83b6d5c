#pragma once

#include <vector>

#include "kernels/convolution.h"
#include "kernels/cpu/simd/gemm.h"

namespace spotter::cpu {

// Describes a convolution's patches as tiles for the matrix product. The output is cut into
// regions whose pixels all have the same taps inside the input. So the padding is never computed,
// and one walk over the taps serves every pixel of a tile.
class Patches {
 public:
  // Neighbouring outputs along one axis, and the taps that they have inside the input.
  struct Band {
    int64_t first;
    int64_t count;
    int64_t first_tap;
    int64_t taps;
  };

  struct Region {
    Band y;
    Band x;
    simd::Block block;  // Of the first picture.
    int64_t first_tile;
    int64_t line_tiles;
  };

  // Some neighbouring tiles of one region.
  struct Stretch {
    int64_t region;
    int64_t tiles;
    simd::Block block;
  };

  // The input has `pitch` bytes from pixel to pixel, and a tap takes `length` words of it.
  Patches(const ConvolutionDesc& desc, int64_t pitch, int64_t length, bool may_join_taps = true);

  const std::vector<Region>& regions() const { return regions_; }
  int64_t tile_count() const { return pictures_ * picture_tiles_; }
  const simd::TapWalk& walk() const { return walk_; }

  // Takes up to `most` tiles from `first` on: whole lines, or a part of one.
  Stretch Describe(int64_t first, int64_t most) const;

 private:
  simd::TapWalk walk_;
  std::vector<Region> regions_;
  int64_t pictures_;
  int64_t picture_bytes_;   // In the input.
  int64_t picture_pixels_;  // In the output.
  int64_t picture_tiles_ = 0;
};

}  // namespace spotter::cpu
