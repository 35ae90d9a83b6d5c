#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

// What one lane multiplies in one step. Sums are a float or an int32.
using Word = uint32_t;

// A word holds this many values: a float, two int16, or four bytes. kQuad needs HasByteDot.
enum class Packing { kFloat = 1, kPair = 2, kQuad = 4 };

constexpr int64_t WordsFor(int64_t values, Packing packing) {
  return CeilDiv(values, static_cast<int64_t>(packing));
}

// What kQuad takes off an input code: x86 multiplies unsigned inputs, and Arm signed ones.
#if defined(__aarch64__)
inline constexpr int32_t kQuadInputZero = 128;
#else
inline constexpr int32_t kQuadInputZero = 0;
#endif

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

GemmKernel SelectGemm(Isa isa, Packing packing);

// Turns rows of codes, less their zero, into words. The rest of a row's last word is zero.
struct RecodeJob {
  const uint8_t* codes;
  int64_t codes_pitch;
  int64_t rows;
  int64_t columns;
  int32_t zero;
  Word* words;
  int64_t words_pitch;
};
using RecodeFn = void (*)(RecodeJob job);
RecodeFn SelectRecode(Isa isa, Packing packing);

}  // namespace spotter::cpu::simd
