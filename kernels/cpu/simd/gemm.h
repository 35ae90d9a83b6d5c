#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

// What one lane multiplies in one step: a float, or a pair of int16. Sums are a float or an int32.
using Word = uint32_t;

// Pixels whose sums stay in registers together.
inline constexpr int kTileRows = 6;

// A run of words for each pixel of a tile, and the first weight row that it meets. A convolution's
// patches are never copied: they are lists of segments that point into the input.
struct Segment {
  const Word* rows[kTileRows];
  int64_t weight_row;
};

struct Tile {
  int rows;  // Pointers past this count must still be readable.
  int segment_count;
  const Segment* segments;
  int64_t length;  // Of each segment, in words.
};

// sums = the tiles' pixels times the weights. The tiles' rows follow each other in `sums`, which
// needs room for kTileRows more.
struct GemmJob {
  std::span<const Tile> tiles;
  int64_t input_offset;  // Words added to every pointer of every segment.
  const Word* weights;   // Panels, each of `depth` rows. Only the last may be narrower.
  int64_t depth;
  int64_t columns;
  Word* sums;
  int64_t sums_pitch;
};

struct GemmKernel {
  void (*multiply)(const GemmJob& job);
  int64_t lanes;  // A panel's width is a multiple of this.
  int64_t panel_width;
};

// For F32 or QASYMM8.
GemmKernel SelectGemm(Isa isa, DataType type);

// to[i] = from[i] - zero
using WidenFn = void (*)(const uint8_t* from, int64_t count, int16_t zero, int16_t* to);
WidenFn SelectWiden(Isa isa);

}  // namespace spotter::cpu::simd
