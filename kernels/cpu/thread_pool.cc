#include "kernels/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>

namespace spotter::cpu {
namespace {

constexpr uint32_t kOpen = 1U << 31;

// Longer than the gap between two layers, so a network runs without sleeping; far shorter than a
// frame, so an idle server uses no CPU.
constexpr std::chrono::microseconds kSpinTime{100};

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Returns the new value once `word` differs from `old`.
uint32_t AwaitChange(const std::atomic<uint32_t>& word, uint32_t old, bool spin) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (spin && word.load() == old && std::chrono::steady_clock::now() < deadline) Pause();
  word.wait(old);
  return word.load();
}

}  // namespace

ThreadPool::Busy::Busy(ThreadPool* pool) : pool_(pool) {
  if (pool_ != nullptr) ++pool_->busy_callers_;
}

ThreadPool::Busy::~Busy() {
  if (pool_ != nullptr) --pool_->busy_callers_;
}

ThreadPool::ThreadPool(int threads) {
  for (int rank = 1; rank < threads; ++rank) helpers_.emplace_back([this, rank] { Help(rank); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++loops_started_;
  loops_started_.notify_all();
}

int ThreadPool::width() const {
  const int other_callers = std::max(busy_callers_.load() - 1, 0);
  return std::max(static_cast<int>(helpers_.size()) + 1 - other_callers, 1);
}

void ThreadPool::ParallelFor(int64_t count, Task task, Buffer& scratch) {
  const int threads = width();
  if (count <= 1 || threads == 1 || claimed_.exchange(true)) {
    for (int64_t index = 0; index < count; ++index) task(index, scratch);
    return;
  }
  task_ = &task;
  count_ = count;
  taken_ = 0;
  loop_width_ = threads;
  gate_ = kOpen;
  ++loops_started_;
  loops_started_.notify_all();

  Drain(scratch, /*from_end=*/false);

  // Only helpers that joined are waited for: one that is slow to wake costs nothing.
  for (uint32_t inside = gate_ -= kOpen; inside != 0;) inside = AwaitChange(gate_, inside, true);
  claimed_ = false;
}

void ThreadPool::Help(int rank) {
  Buffer scratch;
  bool wanted = false;
  for (uint32_t seen = 0; !stopping_;) {
    seen = AwaitChange(loops_started_, seen, wanted);
    wanted = rank < loop_width_;
    uint32_t gate = gate_.load();
    while (wanted && gate >= kOpen) {
      if (!gate_.compare_exchange_weak(gate, gate + 1)) continue;
      Drain(scratch, /*from_end=*/rank % 2 == 1);
      if (--gate_ == 0) gate_.notify_one();
      break;
    }
  }
}

// From opposite ends, two threads keep to their own halves of a picture from one layer to the next,
// and so find them in their own caches.
void ThreadPool::Drain(Buffer& scratch, bool from_end) {
  while (true) {
    const uint64_t taken = taken_.fetch_add(from_end ? uint64_t{1} << 32 : 1);
    const int64_t first = static_cast<uint32_t>(taken);
    const auto last = static_cast<int64_t>(taken >> 32);
    if (first + last >= count_) return;
    (*task_)(from_end ? count_ - 1 - last : first, scratch);
  }
}

}  // namespace spotter::cpu
