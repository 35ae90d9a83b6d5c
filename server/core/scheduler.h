#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include <absl/status/statusor.h>

#include "engine/detect/detector.h"
#include "kernels/cpu/thread_pool.h"

namespace spotter::server {

// A bounded queue in front of the workers, shared by every protocol. A handler takes a ticket
// before it reads a request, so the bound covers the memory of requests still on their way in.
class Scheduler {
 public:
  // One request. Its methods are called on a worker, and it must live until Finish.
  class Job {
   public:
    virtual ~Job() = default;

    // An error once nobody waits for the answer. The job is then finished with it, and not run.
    virtual absl::Status CheckWanted() const = 0;
    virtual absl::Status Run(Detector::Workspace& workspace, std::chrono::nanoseconds queued) = 0;
    // The job's place is free again by now, so a client that has its answer can always come back.
    virtual void Finish(absl::Status status) = 0;
  };

  struct ReturnTicket {
    void operator()(Scheduler* scheduler) const;
  };
  // Holds one of capacity() places.
  using Ticket = std::unique_ptr<Scheduler, ReturnTicket>;

  struct Load {
    int admitted = 0;  // Being received, queued or running.
    int queued = 0;
  };

  Scheduler(int threads, int max_queue);
  ~Scheduler();

  // Never waits. Fails with ResourceExhausted when full, and with Unavailable once closed.
  absl::StatusOr<Ticket> Admit();
  void Submit(Ticket ticket, Job& job);

  // Admits no more. Tickets already given out stay good.
  void Close();
  // Returns once every ticket is back.
  void AwaitIdle();

  int capacity() const { return capacity_; }
  bool closed() const;
  Load load() const;

 private:
  struct Entry {
    Ticket ticket;
    Job* job = nullptr;
    std::chrono::steady_clock::time_point since;
  };

  struct Worker {
    std::condition_variable wake;
    Entry assigned;
    std::jthread thread;
  };

  void Work(Worker& worker);
  // Waits for the worker's next job. An entry with none means stop.
  Entry Take(Worker& worker);
  // Gives the worker the oldest queued job, or else lists it as idle.
  void Reassign(Worker& worker);

  const int capacity_;
  cpu::ThreadPool pool_;

  mutable std::mutex mutex_;
  std::condition_variable all_returned_;
  std::deque<Entry> queue_;
  // A stack: light load keeps to one worker, whose caches are warm, and the rest stay empty.
  std::vector<Worker*> idle_;
  int admitted_ = 0;
  bool closed_ = false;
  bool stopping_ = false;

  std::vector<Worker> workers_;
};

}  // namespace spotter::server
