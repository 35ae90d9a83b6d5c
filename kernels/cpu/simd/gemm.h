#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/simd/destination.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

// What one lane multiplies in one step. Sums are a float or an int32.
using Word = uint32_t;
inline constexpr int64_t kWordBytes = sizeof(Word);

// A word holds a float, two BF16, two int16, or four bytes. kBfloats needs HasBfloatDot, and kQuad
// HasByteDot.
enum class Packing { kFloat, kBfloats, kPair, kQuad };

constexpr int ValuesPerWord(Packing packing) {
  return packing == Packing::kFloat ? 1 : packing == Packing::kQuad ? 4 : 2;
}

constexpr int64_t WordsFor(int64_t values, Packing packing) {
  return CeilDiv(values, ValuesPerWord(packing));
}

// What kQuad takes off an input code: x86 multiplies unsigned inputs, and Arm signed ones.
#if defined(__aarch64__)
inline constexpr int32_t kQuadInputZero = 128;
#else
inline constexpr int32_t kQuadInputZero = 0;
#endif

// Pixels whose sums stay in registers together.
inline constexpr int kTileRows = 6;

// Those of a narrow panel, which needs more sums in flight.
inline constexpr int kNarrowTileRows = 2 * kTileRows;

// The rectangle of taps that some pixels take. A convolution's patches are never copied: they are
// walked in the input.
struct Taps {
  int64_t weight_row = 0;  // That the first tap meets.
  int64_t down = 1;
  int64_t across = 1;
  int64_t length;  // Of a tap, in words.
};

// From one tap to the next, in bytes of the input and in rows of the weights.
struct TapWalk {
  int64_t input_down = 0;
  int64_t input_across = 0;
  int64_t weights_down = 0;
};

struct Spacing {
  int64_t At(int64_t line, int64_t index) const { return start + line * line_step + index * step; }

  int64_t start = 0;
  int64_t step = 0;
  int64_t line_step = 0;
};

// Lines of evenly spaced pixels that take the same taps.
struct Block {
  Block Part(int64_t first_line, int64_t line_count, int64_t first, int64_t pixel_count) const {
    return {line_count,
            pixel_count,
            {input.At(first_line, first), input.step, input.line_step},
            {pixels.At(first_line, first), pixels.step, pixels.line_step},
            taps};
  }

  int64_t lines = 1;
  int64_t count;
  Spacing input;   // The offset in bytes of each one's first tap.
  Spacing pixels;  // Each one's index in the output.
  Taps taps;
};

// The pixels times the weights.
struct GemmJob {
  Block block;
  TapWalk walk;
  const std::byte* input;
  const Word* weights;  // Panels, each of `depth` rows. Only the last may be narrower.
  int64_t panel_width;
  int64_t depth;
  int64_t columns;
  Destination to;
};

struct GemmKernel {
  void (*multiply)(const GemmJob& job);
  int64_t lanes;  // A panel's width is a multiple of this.
  int64_t panel_width;
  int64_t narrow_width;  // Panels up to this take kNarrowTileRows.
};

// The panel width suits a matrix of `columns`.
GemmKernel SelectGemm(Isa isa, Packing packing, int64_t columns);

// Turns rows of codes, less their zero, into words. The rest of a row's last word may be anything.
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
