#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <absl/status/statusor.h>

#include "engine/detect/detector.h"
#include "kernels/cpu/thread_pool.h"
#include "server/core/limits.h"

namespace spotter::server {

// A bounded queue in front of the workers, shared by every protocol. A handler takes a ticket
// before it reads a request, so the bound covers requests that are still on their way in. Callers
// with work waiting take turns, one job each.
class Scheduler {
  struct Caller;

 public:
  // What a worker lends to a job.
  struct Turn {
    Detector::Workspace& workspace;
    std::chrono::nanoseconds queued;
    // The job's CheckWanted. Long work calls it now and then. That shows it is not stuck, and lets
    // another caller's job run in between.
    std::function<absl::Status()> check_wanted;
  };

  // One request. Its methods are called on a worker, and it must live until Finish.
  class Job {
   public:
    virtual ~Job() = default;

    // An error once nobody waits for the answer. The job is then finished with it, and not run.
    virtual absl::Status CheckWanted() const = 0;
    virtual absl::Status Run(const Turn& turn) = 0;
    // The job's place is free again by now, so a client that has its answer can always come back.
    virtual void Finish(absl::Status status) = 0;
  };

  // Holds the place of a request or a stream, until its last copy is gone.
  using Ticket = std::shared_ptr<Caller>;

  struct Load {
    int admitted = 0;  // Requests being received, queued or running.
    int queued = 0;    // The streams' frames too.
    int streams = 0;
    int idle_workers = 0;
  };

  explicit Scheduler(const Limits& limits);
  ~Scheduler();

  // Neither waits. They fail with ResourceExhausted when full, and with Unavailable once closed.
  // Requests that name the same caller share its turns, and each stream is a caller of its own.
  absl::StatusOr<Ticket> Admit(const std::string& caller);
  absl::StatusOr<Ticket> AdmitStream();
  void Submit(Ticket ticket, Job& job);

  // Admits no more. Tickets already given out stay good.
  void Close();
  // Returns once every ticket is back.
  void AwaitIdle();

  const Limits& limits() const { return limits_; }
  int capacity() const { return workers() + limits_.max_queue; }
  int workers() const { return limits_.threads + limits_.frames_on_device; }
  bool closed() const;
  bool HasStuckWorker() const;
  Load load() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    Ticket ticket;
    Job* job = nullptr;
    Clock::time_point since;
  };

  struct Caller {
    int places = 0;
    std::deque<Entry> queue;
  };

  struct Worker {
    std::condition_variable wake;
    Entry assigned;
    std::optional<Clock::time_point> progress_at;  // Empty while it is idle.
    std::jthread thread;
  };

  bool HasPlaceFor(const std::string& caller) const;
  void Work(Worker& worker);
  // Waits for the worker's next job. An entry with none means stop.
  Entry Take(Worker& worker);
  // A worker holds one of the `threads` cores while it computes.
  void TakeCore();
  void GiveCore();
  void NoteProgress(Worker& worker);
  // The next job of any other caller, if there is one.
  Entry TakeGuest(Worker& worker, const Caller& host);
  Entry Dequeue(const std::deque<Caller*>::iterator& turn);
  // Gives the worker the next caller's oldest job, or else lists it as idle.
  void Reassign(Worker& worker);

  const Limits limits_;
  cpu::ThreadPool pool_;

  mutable std::mutex mutex_;
  std::condition_variable ticket_returned_;
  std::condition_variable core_freed_;
  std::map<std::string, Caller> callers_;  // Those that hold places.
  std::deque<Caller*> turns_;              // Those that have jobs waiting.
  // A stack: light load keeps to one worker, whose caches are warm, and the rest stay empty.
  std::vector<Worker*> idle_;
  int busy_cores_ = 0;
  int admitted_ = 0;
  int queued_ = 0;
  int streams_ = 0;
  bool closed_ = false;
  bool stopping_ = false;

  std::vector<Worker> workers_;
};

// What a server that is stopping answers.
inline absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace spotter::server
