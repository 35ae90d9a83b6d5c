#include "engine/runtime/arena.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/buffer.h"
#include "kernels/tensor.h"

namespace spotter {

// Largest first, each at the lowest free offset: the same few addresses are used again and again,
// so they stay in the cache.
int64_t PlaceBlocks(std::span<ArenaBlock> blocks) {
  std::vector<ArenaBlock*> waiting;
  for (ArenaBlock& block : blocks) {
    if (block.first_step <= block.last_step) waiting.push_back(&block);
  }
  std::ranges::stable_sort(waiting, std::greater(), &ArenaBlock::bytes);

  const auto end_of = [](const ArenaBlock* block) {
    return RoundUp(block->offset + block->bytes, cpu::Buffer::kAlignment);
  };
  std::vector<const ArenaBlock*> placed;  // By offset.
  int64_t size = 0;
  for (ArenaBlock* block : waiting) {
    block->offset = 0;
    for (const ArenaBlock* other : placed) {
      if (other->offset >= end_of(block)) break;
      if (other->first_step <= block->last_step && block->first_step <= other->last_step) {
        block->offset = std::max(block->offset, end_of(other));
      }
    }
    placed.insert(std::ranges::upper_bound(placed, block->offset, {}, &ArenaBlock::offset), block);
    size = std::max(size, end_of(block));
  }
  return size;
}

}  // namespace spotter
