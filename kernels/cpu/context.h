#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/thread_pool.h"

namespace spotter::cpu {

// What one thread needs to run kernels: scratch memory, and a pool to borrow threads from.
// Kernels are immutable, so threads may share them as long as each brings its own Context.
class Context {
 public:
  using RangeTask = absl::FunctionRef<void(int64_t begin, int64_t end, Buffer& scratch)>;

  // With no pool, everything runs on the calling thread.
  explicit Context(ThreadPool* pool = nullptr) : pool_(pool) {}

  ThreadPool* pool() const { return pool_; }
  int threads() const { return pool_ != nullptr ? pool_->width() : 1; }

  void ParallelFor(int64_t count, Task task);

  // Covers [0, count) with ranges, a few per thread. `item_cost` is roughly the elements that one
  // item touches; small jobs stay on the calling thread.
  void ParallelRanges(int64_t count, int64_t item_cost, RangeTask task);

  // Memory that a kernel keeps from one of its loops to the next, until its Run returns.
  Buffer& staging() { return staging_; }

 private:
  ThreadPool* pool_;
  Buffer scratch_;
  Buffer staging_;
};

}  // namespace spotter::cpu
