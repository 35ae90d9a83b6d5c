#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include <absl/functional/function_ref.h>

#include "kernels/cpu/buffer.h"

namespace spotter::cpu {

// One piece of a parallel loop. `scratch` belongs to the thread that runs it.
using Task = absl::FunctionRef<void(int64_t index, Buffer& scratch)>;

// A budget of threads that any number of callers share. A caller always works itself, and borrows
// only the part of the budget that no other caller is using. So a lone frame runs on every core,
// and under load each frame keeps to one.
class ThreadPool {
 public:
  // Counts the calling thread against the budget while it lives. Null is allowed.
  class Busy {
   public:
    explicit Busy(ThreadPool* pool);
    ~Busy();
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;

   private:
    ThreadPool* pool_;
  };

  // `threads` includes the caller, so one fewer are started.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  // How many threads a loop started now would run on, the caller's included.
  int width() const;

  // Runs task(0) to task(count - 1), and returns when all have ended. `count` fits 31 bits.
  void ParallelFor(int64_t count, Task task, Buffer& scratch);

 private:
  void Help(int rank);
  void Drain(Buffer& scratch, bool from_end);

  // The loop in progress. Helpers read it only between joining and leaving.
  const Task* task_ = nullptr;
  int64_t count_ = 0;

  // The tasks taken from the end in its upper half, and from the start in its lower.
  alignas(Buffer::kAlignment) std::atomic<uint64_t> taken_ = 0;
  // kOpen while a loop takes helpers, plus the number inside it.
  alignas(Buffer::kAlignment) std::atomic<uint32_t> gate_ = 0;
  alignas(Buffer::kAlignment) std::atomic<uint32_t> loops_started_ = 0;
  std::atomic<int> loop_width_ = 0;
  std::atomic<int> busy_callers_ = 0;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace spotter::cpu
