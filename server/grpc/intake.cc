#include "server/grpc/intake.h"

#include <algorithm>
#include <utility>

namespace spotter::server {

Intake::Claim::Claim(Intake& intake, Kind kind, int64_t expected_bytes, std::function<void()> begin)
    : intake_(intake),
      lane_(intake.lanes_[static_cast<int>(kind)]),
      expected_bytes_(expected_bytes),
      begin_(std::move(begin)),
      list_(&lane_.waiting),
      place_(list_->insert(list_->end(), this)) {
  // gRPC buffers this much anyway, so small frames need not wait behind large ones.
  if (expected_bytes <= kWindowBytes) Begin(/*reserve=*/false);
  intake.BeginReads();
}

Intake::Claim::~Claim() {
  MoveTo(intake_.others_);
  intake_.others_.erase(place_);
  intake_.held_bytes_ -= held_bytes_;
}

void Intake::Claim::MoveTo(std::list<Claim*>& list) {
  const auto reserves = [&](const std::list<Claim*>* in) {
    return in == &lane_.reserving ? expected_bytes_ : 0;
  };
  const int64_t change = reserves(&list) - reserves(list_);
  lane_.reserved_bytes += change;
  intake_.reserved_bytes_ += change;
  list.splice(list.end(), *std::exchange(list_, &list), place_);
  since_ = Clock::now();
}

void Intake::Claim::Begin(bool reserve) {
  MoveTo(reserve ? lane_.reserving : intake_.others_);
  begin_();
}

void Intake::Claim::Arrived(int64_t bytes) {
  MoveTo(intake_.others_);
  if (bytes > kWindowBytes) lane_.large_arrived_at = since_;
  held_bytes_ = bytes;
  intake_.held_bytes_ += bytes;
}

void Intake::BeginReads() {
  if (std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.waiting.empty(); })) return;
  for (Lane& lane : lanes_) Lapse(lane);
  for (Claim* claim = Next();
       claim != nullptr && held_bytes_ + reserved_bytes_ + claim->expected_bytes_ <= limit_;
       claim = Next()) {
    claim->Begin(/*reserve=*/true);
  }
}

Intake::Claim* Intake::Next() const {
  Claim* oldest = nullptr;
  for (const Lane& lane : lanes_) {
    if (lane.waiting.empty()) continue;
    Claim* first = lane.waiting.front();
    const bool fits =
        lane.reserving.empty() || lane.reserved_bytes + first->expected_bytes_ <= lane.share;
    if (fits && (oldest == nullptr || first->since_ < oldest->since_)) oldest = first;
  }
  return oldest;
}

void Intake::Lapse(Lane& lane) {
  bool silent = false;
  while (!lane.reserving.empty() &&
         Clock::now() - lane.reserving.front()->since_ >= reservation_time_) {
    silent = lane.large_arrived_at < lane.reserving.front()->since_;
    lane.reserving.front()->MoveTo(others_);
  }
  // If nothing large came in all that time, the rest are taken to be as harmless. Waiting out each
  // silent camera in turn would hold up those behind them for long.
  while (silent && !lane.waiting.empty() && held_bytes_ < limit_ / 2)
    lane.waiting.front()->Begin(/*reserve=*/false);
}

}  // namespace spotter::server
