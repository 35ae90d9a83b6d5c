#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/tensor.h"

namespace spotter::cpu::simd {

struct Epilogue;

// What one lane multiplies in one step. Sums are a float or an int32.
using Word = uint32_t;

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

// From one tap to the next, in words of the input and in rows of the weights.
struct TapWalk {
  int64_t input_down;
  int64_t input_across;
  int64_t weights_down;
};

// sums = the pixels times the weights. `sums` needs room for one more row.
struct GemmJob {
  std::span<const int64_t> offsets;  // Of each pixel's first tap in the input.
  Taps taps;
  TapWalk walk;
  const Word* input;
  const Word* weights;  // Panels, each of `depth` rows. Only the last may be narrower.
  int64_t panel_width;
  int64_t depth;
  int64_t columns;
  Word* sums;
  int64_t sums_pitch;
  // If set, the sums are finished at once, into these pixels and channels of its output.
  const Epilogue* direct = nullptr;
  const int64_t* pixels = nullptr;
  int64_t first_channel = 0;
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
