#include "server/core/scheduler.h"

#include <new>
#include <utility>

#include "kernels/status.h"

namespace spotter::server {
namespace {

absl::Status Run(Scheduler::Job& job, Detector::Workspace& workspace,
                 std::chrono::nanoseconds queued) {
  SPOTTER_RETURN_IF_ERROR(job.CheckWanted());
  try {
    return job.Run(workspace, queued);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the server has no memory for this picture");
  }
}

}  // namespace

void Scheduler::ReturnTicket::operator()(Scheduler* scheduler) const {
  const std::lock_guard lock(scheduler->mutex_);
  if (--scheduler->admitted_ == 0) scheduler->all_returned_.notify_all();
}

Scheduler::Scheduler(int threads, int max_queue)
    : capacity_(threads + max_queue), pool_(threads), workers_(threads) {
  for (Worker& worker : workers_) {
    idle_.push_back(&worker);
    worker.thread = std::jthread([this, &worker] { Work(worker); });
  }
}

Scheduler::~Scheduler() {
  AwaitIdle();
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (Worker& worker : workers_) worker.wake.notify_one();
}

absl::StatusOr<Scheduler::Ticket> Scheduler::Admit() {
  const std::lock_guard lock(mutex_);
  if (closed_) return absl::UnavailableError("the server is stopping");
  if (admitted_ == capacity_) {
    return absl::ResourceExhaustedError(absl::StrCat("the server is busy: its queue is full, with ",
                                                     capacity_, " requests in progress"));
  }
  ++admitted_;
  return Ticket(this);
}

void Scheduler::Submit(Ticket ticket, Job& job) {
  Entry entry{std::move(ticket), &job, std::chrono::steady_clock::now()};
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    queue_.push_back(std::move(entry));
    return;
  }
  Worker& worker = *idle_.back();
  idle_.pop_back();
  worker.assigned = std::move(entry);
  lock.unlock();
  worker.wake.notify_one();
}

void Scheduler::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void Scheduler::AwaitIdle() {
  std::unique_lock lock(mutex_);
  all_returned_.wait(lock, [this] { return admitted_ == 0; });
}

bool Scheduler::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

Scheduler::Load Scheduler::load() const {
  const std::lock_guard lock(mutex_);
  return {admitted_, static_cast<int>(queue_.size())};
}

void Scheduler::Work(Worker& worker) {
  Detector::Workspace workspace(&pool_);
  for (Entry entry = Take(worker); entry.job != nullptr; entry = Take(worker)) {
    absl::Status status =
        Run(*entry.job, workspace, std::chrono::steady_clock::now() - entry.since);
    entry.ticket.reset();
    // Before the answer leaves, so that the same client's next request finds this worker.
    Reassign(worker);
    entry.job->Finish(std::move(status));
  }
}

Scheduler::Entry Scheduler::Take(Worker& worker) {
  std::unique_lock lock(mutex_);
  worker.wake.wait(lock, [&] { return worker.assigned.job != nullptr || stopping_; });
  return std::exchange(worker.assigned, {});
}

void Scheduler::Reassign(Worker& worker) {
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) {
    idle_.push_back(&worker);
    return;
  }
  worker.assigned = std::move(queue_.front());
  queue_.pop_front();
}

}  // namespace spotter::server
