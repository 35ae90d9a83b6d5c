#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "server/core/intake.h"
#include "server/core/metrics.h"
#include "server/core/patience.h"
#include "server/core/scheduler.h"

namespace spotter::server {

class Visit;

// Where the requests of every protocol come in. They share its places and its memory, so one may
// have to wait for, or give way to, another protocol's.
class Reception {
 public:
  // Held for any use of the Reception, its Intake or a Visit. Their callbacks run under it, on
  // whichever thread has it.
  class Lock {
   public:
    explicit Lock(Reception& reception) : reception_(reception), guard_(reception.mutex_) {}
    // Hands out the room that has come free.
    ~Lock();

   private:
    Reception& reception_;
    std::lock_guard<std::mutex> guard_;
  };

  Reception(Scheduler& scheduler, Metrics& metrics, const Patience& patience);

  // A place for one request.
  absl::StatusOr<Scheduler::Ticket> Admit(const std::string& caller,
                                          const Intake::Connection& connection);
  Intake& intake() { return intake_; }

  // These need no lock.

  // Admits no more, and returns once all that was admitted has had its reply, or been cut off.
  void Drain();
  const Patience& patience() const { return patience_; }

 private:
  friend class Visit;
  bool EvictSlowSender();
  bool HoldsUpOthers(const Visit& visit) const;

  Scheduler& scheduler_;
  Metrics& metrics_;
  const Patience patience_;
  std::mutex mutex_;
  Intake intake_;
  std::list<Visit*> visits_;  // Oldest first.
  std::atomic<int> owed_replies_ = 0;
};

// One request for one picture, from its admission until its reply has left.
class Visit {
 public:
  struct Callbacks {
    // There is room: read the request. This may come at once.
    std::function<void()> begin;
    // The visit has ended before its request arrived: reply with this.
    std::function<void(const absl::Status&)> refuse;
  };

  Visit(Reception& reception, Scheduler::Ticket ticket,
        std::shared_ptr<Intake::Connection> connection, Intake::Kind kind, int64_t expected_bytes,
        Callbacks callbacks);
  ~Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  bool receiving() const { return ticket_ != nullptr; }
  // Call it several times a second. It refuses a request that is too slow to arrive.
  void Tick();
  // The request has arrived.
  void Submit(size_t bytes, Scheduler::Job& job);
  // Gives back its place and its memory.
  void Leave();
  // Leaves, and counts the outcome.
  void End(const absl::Status& status);
  // Ends, and calls back.
  void Refuse(const absl::Status& status);
  // The reply has left, or never will.
  void Close();

 private:
  friend class Reception;
  using Clock = std::chrono::steady_clock;

  bool HasReadFor(Clock::duration time) const;
  bool IsSlow() const { return HasReadFor(reception_.patience_.when_full); }
  void Evict();

  Reception& reception_;
  const std::list<Visit*>::iterator place_;
  const Clock::time_point arrived_at_ = Clock::now();
  std::optional<Clock::time_point> reading_since_;
  Scheduler::Ticket ticket_;  // Until the request has arrived.
  const std::shared_ptr<Intake::Connection> connection_;
  // The room that it keeps however slowly it sends.
  const int64_t fixed_bytes_;
  const Callbacks callbacks_;
  std::optional<Intake::Claim> claim_;
  bool closed_ = false;
};

}  // namespace spotter::server
