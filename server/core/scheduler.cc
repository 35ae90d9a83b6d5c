#include "server/core/scheduler.h"

#include <algorithm>
#include <new>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "kernels/status.h"

namespace spotter::server {
namespace {

absl::Status Run(Scheduler::Job& job, const Scheduler::Turn& turn) {
  SPOTTER_RETURN_IF_ERROR(job.CheckWanted());
  try {
    return job.Run(turn);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the server has no memory for this picture");
  }
}

}  // namespace

Scheduler::Scheduler(const Limits& limits)
    : limits_(limits), pool_(limits.threads), workers_(workers()) {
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

// A caller that floods the server must not lock the others out. So a full server still admits one
// who holds fewer places than another, and refuses that other until its places have drained.
bool Scheduler::HasPlaceFor(const std::string& caller) const {
  if (admitted_ < capacity()) return true;
  const auto found = callers_.find(caller);
  const int held = found != callers_.end() ? found->second.places : 0;
  return admitted_ < 2 * capacity() &&
         std::ranges::any_of(
             callers_, [&](const auto& other) { return other.second.places > held + 1; });
}

absl::StatusOr<Scheduler::Ticket> Scheduler::Admit(const std::string& caller) {
  const std::lock_guard lock(mutex_);
  if (closed_) return Stopping();
  if (!HasPlaceFor(caller)) {
    return absl::ResourceExhaustedError(absl::StrCat("the server is busy: its queue is full, with ",
                                                     admitted_, " requests in progress"));
  }
  const auto entry = callers_.try_emplace(caller).first;
  ++entry->second.places;
  ++admitted_;
  return Ticket(&entry->second, [this, entry](Caller* holder) {
    const std::lock_guard returning(mutex_);
    if (--holder->places == 0) callers_.erase(entry);
    --admitted_;
    if (admitted_ + streams_ == 0) ticket_returned_.notify_all();
  });
}

absl::StatusOr<Scheduler::Ticket> Scheduler::AdmitStream() {
  const std::lock_guard lock(mutex_);
  if (closed_) return Stopping();
  if (streams_ == limits_.max_streams) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is at its limit of ", streams_, " open streams"));
  }
  ++streams_;
  return Ticket(new Caller, [this](const Caller* stream) {
    delete stream;
    const std::lock_guard returning(mutex_);
    --streams_;
    if (admitted_ + streams_ == 0) ticket_returned_.notify_all();
  });
}

void Scheduler::Submit(Ticket ticket, Job& job) {
  Caller& caller = *ticket;
  Entry entry{std::move(ticket), &job, Clock::now()};
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    if (caller.queue.empty()) turns_.push_back(&caller);
    caller.queue.push_back(std::move(entry));
    ++queued_;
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
  ticket_returned_.wait(lock, [this] { return admitted_ + streams_ == 0; });
}

bool Scheduler::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

bool Scheduler::HasStuckWorker() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(workers_, [&](const Worker& worker) {
    return worker.progress_at &&
           Clock::now() - *worker.progress_at > std::chrono::milliseconds(limits_.stuck_after_ms);
  });
}

Scheduler::Load Scheduler::load() const {
  const std::lock_guard lock(mutex_);
  return {admitted_, queued_, streams_, static_cast<int>(idle_.size())};
}

void Scheduler::Work(Worker& worker) {
  const auto lend_core = [this](absl::FunctionRef<void()> wait) {
    GiveCore();
    const absl::Cleanup resume = [this] { TakeCore(); };
    wait();
  };
  Detector::Workspace workspace(&pool_, lend_core);
  Detector::Workspace guest_workspace(&pool_, lend_core);
  for (Entry entry = Take(worker); entry.job != nullptr; entry = Take(worker)) {
    const auto pause = [&] {
      if (Entry guest = TakeGuest(worker, *entry.ticket); guest.job != nullptr) {
        const auto check_guest = [&] {
          NoteProgress(worker);
          return guest.job->CheckWanted();
        };
        absl::Status status =
            Run(*guest.job, {guest_workspace, Clock::now() - guest.since, check_guest});
        guest.ticket.reset();
        guest.job->Finish(std::move(status));
      }
      NoteProgress(worker);
      return entry.job->CheckWanted();
    };
    TakeCore();
    absl::Status status = Run(*entry.job, {workspace, Clock::now() - entry.since, pause});
    GiveCore();
    entry.ticket.reset();
    // Before the answer leaves, so that the same client's next request finds this worker.
    Reassign(worker);
    entry.job->Finish(std::move(status));
  }
}

void Scheduler::TakeCore() {
  std::unique_lock lock(mutex_);
  core_freed_.wait(lock, [this] { return busy_cores_ < limits_.threads; });
  ++busy_cores_;
}

void Scheduler::GiveCore() {
  const std::lock_guard lock(mutex_);
  --busy_cores_;
  core_freed_.notify_one();
}

void Scheduler::NoteProgress(Worker& worker) {
  const std::lock_guard lock(mutex_);
  worker.progress_at = Clock::now();
}

Scheduler::Entry Scheduler::TakeGuest(Worker& worker, const Caller& host) {
  const std::lock_guard lock(mutex_);
  worker.progress_at = Clock::now();
  const auto turn = std::ranges::find_if(turns_, [&](const Caller* next) { return next != &host; });
  return turn != turns_.end() ? Dequeue(turn) : Entry();
}

Scheduler::Entry Scheduler::Dequeue(const std::deque<Caller*>::iterator& turn) {
  Caller* caller = *turn;
  turns_.erase(turn);
  Entry entry = std::move(caller->queue.front());
  caller->queue.pop_front();
  --queued_;
  if (!caller->queue.empty()) turns_.push_back(caller);
  return entry;
}

Scheduler::Entry Scheduler::Take(Worker& worker) {
  std::unique_lock lock(mutex_);
  worker.wake.wait(lock, [&] { return worker.assigned.job != nullptr || stopping_; });
  worker.progress_at = Clock::now();
  return std::exchange(worker.assigned, {});
}

void Scheduler::Reassign(Worker& worker) {
  const std::lock_guard lock(mutex_);
  if (turns_.empty()) {
    worker.progress_at.reset();
    idle_.push_back(&worker);
    return;
  }
  worker.assigned = Dequeue(turns_.begin());
}

}  // namespace spotter::server
