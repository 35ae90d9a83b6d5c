#pragma once

#include <span>
#include <vector>

#include "kernels/convolution.h"
#include "kernels/cpu/convolution/panels.h"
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
    int64_t first_tile;
    int64_t pixels;  // Row by row through all pictures. Only its last tile may lack some.
  };

  // Some neighbouring tiles of one region.
  struct Stretch {
    int64_t region;
    int64_t tiles;
    int64_t pixels;
    simd::Taps taps;
  };

  // The input has `pitch` words from pixel to pixel, and a tap takes `length` of them.
  Patches(const ConvolutionDesc& desc, int64_t pitch, int64_t length);

  const std::vector<Region>& regions() const { return regions_; }
  int64_t tile_count() const { return tile_count_; }
  const simd::TapWalk& walk() const { return walk_; }

  // Takes up to `most` tiles from `first` on, to the region's end. For each of their pixels, writes
  // the offset of its first tap in the input, and its index in the output.
  Stretch Describe(int64_t first, int64_t most, int64_t* offsets, int64_t* pixels) const;

 private:
  Window window_;
  Extent input_;
  Extent output_;
  int64_t kernel_width_;
  int64_t pitch_;
  int64_t length_;
  simd::TapWalk walk_;
  std::vector<Region> regions_;
  int64_t tile_count_ = 0;
};

}  // namespace spotter::cpu
