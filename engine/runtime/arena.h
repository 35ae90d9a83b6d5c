#pragma once

#include <cstdint>
#include <span>

namespace spotter {

// Memory that is in use from one step of a plan to another, both included.
struct ArenaBlock {
  int64_t bytes = 0;
  int64_t first_step = INT64_MAX;
  int64_t last_step = -1;
  int64_t offset = 0;
};

// Sets the offsets, on cache lines, so that blocks share memory only if their lives do not meet.
// Returns the arena's size.
int64_t PlaceBlocks(std::span<ArenaBlock> blocks);

}  // namespace spotter
