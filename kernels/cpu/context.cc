#include "kernels/cpu/context.h"

#include <algorithm>

namespace spotter::cpu {
namespace {

// A few microseconds of work: less does not pay for handing it to another core.
constexpr int64_t kMinRangeCost = 16384;
// More ranges than threads, so that a thread that starts late or runs slowly holds nobody up.
constexpr int64_t kRangesPerThread = 4;

}  // namespace

void Context::ParallelFor(int64_t count, Task task) {
  if (pool_ != nullptr) return pool_->ParallelFor(count, task, scratch_);
  for (int64_t index = 0; index < count; ++index) task(index, scratch_);
}

void Context::ParallelRanges(int64_t count, int64_t item_cost, RangeTask task) {
  if (count == 0) return;
  const int64_t width = threads();
  const int64_t most = width == 1 ? 1 : std::min(count, width * kRangesPerThread);
  const int64_t ranges = std::clamp<int64_t>(count * item_cost / kMinRangeCost, 1, most);
  ParallelFor(ranges, [&](int64_t range, Buffer& scratch) {
    task(count * range / ranges, count * (range + 1) / ranges, scratch);
  });
}

}  // namespace spotter::cpu
