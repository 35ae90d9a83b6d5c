#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/resize_filter.h"
#include "kernels/cpu/resize_shuffles.h"

namespace spotter::cpu::simd {

// Rows that follow a table together, which shares the cost of reading it.
inline constexpr int64_t kRowsAtOnce = 4;

struct RowPairs {
  std::array<const void*, kRowsAtOnce> from;
  std::array<void*, kRowsAtOnce> to;
};

struct WeighedRow {
  const void* row;
  float weight;
};

// The steps of a resize for one element type. The first pass, whichever axis it runs along, turns
// elements into floats, and the second turns floats into elements.
struct ResizeKernels {
  struct Pass {
    // The weighed sum of rows of `count` elements.
    void (*blend)(std::span<const WeighedRow> rows, int64_t count, void* to);
    void (*shuffle)(const WeighedShuffles& table, const RowPairs& rows);
  };

  int64_t lanes;
  Pass first;
  Pass second;
  // A second pass along a row, with a pixel's channels in the lanes. Pitches are in elements.
  void (*blend_pixels)(const ResizeFilter& filter, int64_t channels, const void* from,
                       int64_t from_pitch, void* to, int64_t to_pitch);

  // Both are null where there is no byte shuffle.
  // A first pass that follows WeighedShuffles::OfBytes. Its floats are in the weights' units.
  void (*shuffle_bytes)(const WeighedShuffles& table, const RowPairs& rows);
  void (*move_bytes)(std::span<const ByteMove> moves, const std::byte* from, std::byte* to);
};

ResizeKernels SelectResize(Isa isa, DataType type);

}  // namespace spotter::cpu::simd
