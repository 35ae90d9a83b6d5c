#pragma once

// A filter along a row, compiled into tables of vector shuffles. Gather instructions are slow or
// missing, but the inputs of neighbouring outputs lie close together: one load and one shuffle
// bring a tap to many lanes. The tables hide the mode, the ratio and the channels' count and order
// from the kernels that follow them.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/resize_filter.h"

namespace spotter::cpu {

// The most that a byte shuffle reaches across, on every instruction set.
inline constexpr int64_t kShuffleBytes = 16;

// A row of input, in elements.
struct RowLayout {
  int64_t length = 0;  // What may be read.
  int64_t pitch = 0;
  std::span<const int32_t> channels;  // The offset in a pixel of each output channel.
};

// Each vector of outputs is the sum of one or more steps. A step loads a window of the row for each
// block of four lanes, picks from it for each lane, and weighs what it picked. A vector of one lane
// has a window of one element. The row must be as long as a window.
struct WeighedShuffles {
  enum class Kind {
    kFloats,      // A lane picks a float, or zero, and has one weight.
    kFloatPairs,  // Twice that from the same windows, for taps that are neighbours in memory.
    kBytes,       // A lane picks two bytes, widened to 16 bits, and has two fixed-point weights.
  };
  static constexpr int64_t kBlockLanes = 4;

  WeighedShuffles() = default;
  WeighedShuffles(Kind kind, const ResizeFilter& filter, const RowLayout& row,
                  int64_t vector_lanes);

  // Each block makes one pixel of three channels and wastes a lane, which takes fewer steps when
  // no window reaches two pixels.
  bool pixel_blocks = false;
  int64_t outputs = 0;
  float unit = 1;                // The sums are the outputs divided by this.
  std::vector<int32_t> steps;    // For each vector, how many it has.
  std::vector<int32_t> windows;  // For each step, where its windows start.
  Buffer lanes;  // For each step, vectors of 32-bit words: picks, weights, and again for pairs.
};

// Loads a window, shuffles it and stores all of it. The next move overwrites what was not right.
struct ByteMove {
  int64_t from;
  int64_t to;
  std::array<uint8_t, kShuffleBytes> picks;
};

// A filter with one tap per output, as moves that make the first `pixels` of a dense row.
struct ByteMoves {
  ByteMoves() = default;
  // The arguments are in bytes. No move passes the end of either row.
  ByteMoves(const ResizeFilter& filter, int64_t length, int64_t pitch, int64_t pixel);

  std::vector<ByteMove> moves;
  int64_t pixels = 0;
};

}  // namespace spotter::cpu
