#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/resize_filter.h"
#include "kernels/cpu/resize_shuffles.h"

namespace spotter::cpu::simd {

// Rows that follow a table together, which shares the cost of reading it.
inline constexpr int64_t kRowsAtOnce = 4;

struct WeighedRow {
  const void* row;
  float weight;
};

struct RowBatch {
  std::array<WeighedRow, kRowsAtOnce> from;  // Only a shuffle that folds reads the weights.
  std::array<void*, kRowsAtOnce> to;
};

// Filters each row of a batch along its length, into floats.
struct RowShuffler {
  using Function = void (*)(const WeighedShuffles& table, const RowBatch& rows);

  WeighedShuffles::Kind kind;
  Function shuffle;
  // Also sums each pair of rows, into the first half of the batch's outputs.
  Function shuffle_and_fold;
};

// The steps of a resize for one element type. Between two steps, rows are floats.
struct ResizeKernels {
  // The weighed sum of rows of `count` elements.
  using Blend = void (*)(std::span<const WeighedRow> rows, int64_t count, void* to);

  int64_t lanes;
  Blend blend_to_floats;
  Blend blend_from_floats;
  RowShuffler floats;
  std::optional<RowShuffler> elements;  // F16 has none.
  // Filters a row of floats into elements, with a pixel's channels in the lanes. Pitches are in
  // elements.
  void (*blend_pixels)(const ResizeFilter& filter, int64_t channels, const void* from,
                       int64_t from_pitch, void* to, int64_t to_pitch);

  // The rest are null where vectors have one lane.

  // The means of 2x2 squares of one channel. `count` outputs must be 4 * lanes or more.
  void (*halve)(const void* upper, const void* lower, int64_t count, void* to);
  void (*move_bytes)(std::span<const ByteMove> moves, const std::byte* from, std::byte* to);
};

ResizeKernels SelectResize(Isa isa, DataType type, bool one_channel);

}  // namespace spotter::cpu::simd
