#include "server/core/intake.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/limits.h"

namespace spotter::server {
namespace {

// Between two surveys, less than this is headers and pings.
constexpr int64_t kChatterBytes = 16 << 10;

}  // namespace

Intake::Claim::Claim(Intake& intake, Connection& connection, Kind kind, int64_t expected_bytes,
                     std::function<void()> begin, std::function<void(const absl::Status&)> refuse)
    : intake_(intake),
      connection_(connection),
      kind_(kind),
      expected_bytes_(expected_bytes),
      begin_(std::move(begin)),
      refuse_(std::move(refuse)),
      list_(&intake.waiting_),
      place_(list_->insert(list_->end(), this)) {
  // gRPC buffers this much anyway, so small frames need not wait behind large ones.
  if (expected_bytes <= kWindowBytes) Begin(0);
  intake.BeginReads();
}

Intake::Claim::~Claim() {
  Count(intake_.reading_, 0);
  list_->erase(place_);
}

void Intake::Claim::Count(std::list<Claim*>& list, int64_t bytes) {
  const int64_t held =
      (&list == &intake_.held_ ? bytes : 0) - (list_ == &intake_.held_ ? bytes_ : 0);
  intake_.held_bytes_ += held;
  connection_.held_bytes += held;
  intake_.claimed_bytes_ += bytes - bytes_;
  connection_.claimed_bytes += bytes - bytes_;
  bytes_ = bytes;
  if (&list != list_) list.splice(list.end(), *std::exchange(list_, &list), place_);
}

void Intake::Claim::Begin(int64_t reserved_bytes) {
  Count(intake_.reading_, reserved_bytes);
  backlog_.reset();
  begin_();
}

void Intake::Claim::Arrived(int64_t bytes) {
  Count(intake_.held_, bytes);
  connection_.delivered_bytes += bytes;
}

std::shared_ptr<Intake::Connection> Intake::Join(const std::string& peer) {
  const auto entry = connections_.try_emplace(peer).first;
  if (std::shared_ptr<Connection> known = entry->second.lock()) {
    known->surveyed_received = 0;
    return known;
  }
  std::shared_ptr<Connection> connection(new Connection{PortOf(peer)},
                                         [this, entry](const Connection* left) {
                                           delete left;
                                           connections_.erase(entry);
                                         });
  entry->second = connection;
  return connection;
}

// Those who have the least go first. Among equals, calls and streams take turns.
void Intake::BeginReads() {
  while (!waiting_.empty()) {
    Claim* next = *std::ranges::min_element(waiting_, {}, [&](const Claim* claim) {
      return std::pair(claim->connection_.claimed_bytes,
                       (claim->kind_ == Kind::kStream) == stream_went_last_);
    });
    if (claimed_bytes_ + next->expected_bytes_ > limit_) return;
    stream_went_last_ = next->kind_ == Kind::kStream;
    next->Begin(next->expected_bytes_);
  }
}

void Intake::Survey(const ReceivedBytes& received) {
  // How much more its connection has received and not delivered than at the last survey.
  const auto growth_of = [&](Claim& claim) -> std::optional<int64_t> {
    if (claim.kind_ == Kind::kUpload) return std::nullopt;
    const auto found = received.find(claim.connection_.port);
    const int64_t backlog =
        found != received.end() ? found->second - claim.connection_.delivered_bytes : 0;
    const std::optional<int64_t> before = std::exchange(claim.backlog_, backlog);
    return before ? std::optional(backlog - *before) : std::nullopt;
  };
  // A read cannot be taken back, so one that wakes up again has its room again, even past the
  // limit.
  for (Claim* claim : reading_) {
    if (const auto growth = growth_of(*claim))
      claim->Count(reading_, *growth >= kChatterBytes ? claim->expected_bytes_ : 0);
  }
  // A large message would fill its window before it stopped.
  for (Claim* claim : std::vector(std::from_range, waiting_)) {
    const auto growth = growth_of(*claim);
    if (growth && *growth < kChatterBytes && *claim->backlog_ < kWindowBytes - kChatterBytes)
      claim->Begin(0);
  }
  Shed(received);
}

// Reads that began with no room may outgrow the limit. Left to it, gRPC would reset calls at
// random.
void Intake::Shed(const ReceivedBytes& received) {
  std::map<Connection*, std::vector<Claim*>> readers;
  int64_t total = held_bytes_;
  for (Claim* claim : reading_) {
    if (claim->kind_ == Kind::kUpload) {
      total += claim->bytes_;
    } else {
      readers[&claim->connection_].push_back(claim);
    }
  }
  std::vector<Connection*> large;
  for (const auto& [connection, claims] : readers) {
    const auto found = received.find(connection->port);
    const int64_t now = found != received.end() ? found->second : 0;
    const int64_t before = std::exchange(connection->surveyed_received, now);
    const bool delivered =
        std::exchange(connection->surveyed_delivered, connection->delivered_bytes) !=
        connection->delivered_bytes;
    const bool continues = before > 0 && !delivered && now - before >= kChatterBytes;
    connection->unfinished_bytes = continues ? connection->unfinished_bytes + now - before : 0;
    total += connection->unfinished_bytes;
    // With several reads on a connection, there is no telling whose the bytes are.
    if (claims.size() == 1 && connection->unfinished_bytes > kWindowBytes)
      large.push_back(connection);
  }
  // Those that have come the furthest are kept.
  std::ranges::sort(large, {}, &Connection::unfinished_bytes);
  for (Connection* connection : large) {
    const int64_t bytes = connection->unfinished_bytes;
    absl::Status status = CheckRequestSize(bytes - kWindowBytes);
    if (total > limit_ + kWindowBytes * std::ssize(readers)) status.Update(Full());
    if (status.ok()) continue;
    total -= bytes;
    std::function(readers[connection][0]->refuse_)(status);  // A copy, as it may end its claim.
  }
}

absl::Status Intake::Full() const {
  return absl::ResourceExhaustedError(
      absl::StrCat("the server is busy: requests fill its ", limit_ >> 20, " MiB of buffers"));
}

}  // namespace spotter::server
