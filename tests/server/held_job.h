#pragma once

#include <atomic>
#include <future>

#include "server/core/scheduler.h"
#include "tests/support/await.h"
#include "tests/support/status.h"

namespace spotter::server {

// Keeps its worker until it is released.
class HeldJob : public Scheduler::Job {
 public:
  explicit HeldJob(Scheduler& scheduler, const std::string& caller = "", bool out_of_memory = false)
      : out_of_memory_(out_of_memory) {
    scheduler.Submit(test::Must(scheduler.Admit(caller)), *this);
  }

  absl::Status Release() {
    released_ = true;
    return outcome_.get();
  }
  // As between two tiles.
  void Pause() { pauses_ = true; }

  std::atomic<const Detector::Workspace*> workspace = nullptr;  // Set once it runs.

 private:
  absl::Status CheckWanted() const override { return absl::OkStatus(); }

  absl::Status Run(const Scheduler::Turn& turn) override {
    workspace = &turn.workspace;
    test::Await("the release", [&] {
      if (pauses_.exchange(false)) test::Must(turn.check_wanted());
      return released_.load();
    });
    if (out_of_memory_) throw std::bad_alloc();
    return absl::OkStatus();
  }

  // The promise leaves the job first, as the job may be gone once it is kept.
  void Finish(absl::Status status) override {
    std::promise(std::move(promise_)).set_value(std::move(status));
  }

  bool out_of_memory_;
  std::atomic<bool> released_ = false;
  std::atomic<bool> pauses_ = false;
  std::promise<absl::Status> promise_;
  std::future<absl::Status> outcome_ = promise_.get_future();
};

}  // namespace spotter::server
