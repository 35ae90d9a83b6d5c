#include "server/core/reception.h"

#include <thread>
#include <utility>

#include "proto/limits.h"

namespace spotter::server {

Reception::Lock::~Lock() {
  reception_.intake_.BeginReads();
  reception_.metrics_.SetBufferedBytes(reception_.intake_.held_bytes());
}

Reception::Reception(Scheduler& scheduler, Metrics& metrics, const Patience& patience)
    : scheduler_(scheduler),
      metrics_(metrics),
      patience_(patience),
      intake_(int64_t{scheduler.limits().max_buffered_mib} << 20) {}

absl::StatusOr<Scheduler::Ticket> Reception::Admit(const std::string& caller,
                                                   const Intake::Connection& connection) {
  if (intake_.held_bytes() + int64_t{kMaxRequestBytes} > intake_.limit() &&
      connection.held_bytes > kWindowBytes) {
    return intake_.Full();
  }
  absl::StatusOr<Scheduler::Ticket> ticket = scheduler_.Admit(caller);
  if (!absl::IsResourceExhausted(ticket.status()) || !EvictSlowSender()) return ticket;
  return scheduler_.Admit(caller);
}

// Slow senders may keep half of the places of a full server. The oldest keep them: were those
// evicted, a crowded link would never see an upload through.
bool Reception::EvictSlowSender() {
  int slow = 0;
  Visit* newest = nullptr;
  for (Visit* visit : visits_) {
    if (!visit->IsSlow()) continue;
    ++slow;
    newest = visit;
  }
  if (newest == nullptr || slow <= scheduler_.capacity() / 2) return false;
  newest->Evict();
  return true;
}

// In the same way they may keep half of the memory while others wait for it.
bool Reception::HoldsUpOthers(const Visit& visit) const {
  if (visit.fixed_bytes_ == 0 || !visit.IsSlow() || !intake_.has_waiting()) return false;
  int64_t bytes = visit.fixed_bytes_;
  for (auto older = visits_.begin(); *older != &visit; ++older) {
    if ((*older)->IsSlow()) bytes += (*older)->fixed_bytes_;
  }
  return bytes > intake_.limit() / 2;
}

void Reception::Drain() {
  scheduler_.Close();
  scheduler_.AwaitIdle();
  while (owed_replies_ > 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

Visit::Visit(Reception& reception, Scheduler::Ticket ticket,
             std::shared_ptr<Intake::Connection> connection, Intake::Kind kind,
             int64_t expected_bytes, Callbacks callbacks)
    : reception_(reception),
      place_(reception.visits_.insert(reception.visits_.end(), this)),
      ticket_(std::move(ticket)),
      connection_(std::move(connection)),
      fixed_bytes_(kind == Intake::Kind::kUpload && expected_bytes > kWindowBytes ? expected_bytes
                                                                                  : 0),
      callbacks_(std::move(callbacks)) {
  ++reception.owed_replies_;
  claim_.emplace(
      reception.intake_, *connection_, kind, expected_bytes,
      [this] {
        reading_since_ = Clock::now();
        callbacks_.begin();
      },
      [this](const absl::Status& status) { Refuse(status); });
}

Visit::~Visit() {
  reception_.visits_.erase(place_);
  Close();
}

void Visit::Tick() {
  const Patience& patience = reception_.patience_;
  if (HasReadFor(patience.usual)) {
    Refuse(absl::DeadlineExceededError(
        absl::StrCat("the request did not arrive within ", patience.usual.count(), " ms")));
  } else if (HasReadFor(patience.when_stopping) && reception_.scheduler_.closed()) {
    Refuse(Stopping());
  } else if (reception_.HoldsUpOthers(*this)) {
    Evict();
  }
}

void Visit::Submit(size_t bytes, Scheduler::Job& job) {
  if (claim_) claim_->Arrived(static_cast<int64_t>(bytes));
  reception_.scheduler_.Submit(std::move(ticket_), job);
}

void Visit::Leave() {
  ticket_.reset();
  claim_.reset();
}

void Visit::End(const absl::Status& status) {
  reception_.metrics_.RecordRequest(status.code(), Clock::now() - arrived_at_);
  Leave();
}

void Visit::Refuse(const absl::Status& status) {
  End(status);
  callbacks_.refuse(status);
}

void Visit::Close() {
  if (!std::exchange(closed_, true)) --reception_.owed_replies_;
}

bool Visit::HasReadFor(Clock::duration time) const {
  return receiving() && reading_since_ && Clock::now() - *reading_since_ >= time;
}

void Visit::Evict() {
  Refuse(absl::ResourceExhaustedError("the server is busy, and the request was slow to arrive"));
}

}  // namespace spotter::server
