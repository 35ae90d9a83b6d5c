#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <absl/status/status.h>

#include "server/core/sockets.h"

namespace spotter::server {

// What a client may send on a call before the server reads it. A JPEG frame fits in one go.
inline constexpr int kWindowBytes = 1 << 20;

// Bounds the memory of requests. gRPC tells a message's size only once it has buffered all of it,
// so a read may begin only when there is room for the size that is expected. Not thread-safe.
class Intake {
 public:
  // An upload comes over HTTP. It is sure to stay within what is expected, so it needs no survey.
  enum class Kind { kCall, kStream, kUpload };

  // What is known of one client's connection, for as long as it has calls.
  struct Connection {
    int port = 0;
    int64_t claimed_bytes = 0;  // Reserved or held.
    int64_t held_bytes = 0;
    int64_t delivered_bytes = 0;  // Of all its messages so far.
    // As of the last survey.
    int64_t surveyed_received = 0;
    int64_t surveyed_delivered = 0;
    int64_t unfinished_bytes = 0;  // At least these have come since its last whole message.
  };

  // One request's memory: waited for, then reserved while it is read, and then held.
  class Claim {
   public:
    // `begin` is called once there is room, which may be at once. `refuse` may be called later, if
    // its message takes too much: the call must then end.
    Claim(Intake& intake, Connection& connection, Kind kind, int64_t expected_bytes,
          std::function<void()> begin, std::function<void(const absl::Status&)> refuse);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    void Arrived(int64_t bytes);

   private:
    friend class Intake;
    void Count(std::list<Claim*>& list, int64_t bytes);
    void Begin(int64_t reserved_bytes);

    Intake& intake_;
    Connection& connection_;
    const Kind kind_;
    const int64_t expected_bytes_;
    std::function<void()> begin_;
    std::function<void(const absl::Status&)> refuse_;
    std::list<Claim*>* list_;
    std::list<Claim*>::iterator place_;
    int64_t bytes_ = 0;
    std::optional<int64_t> backlog_;  // Its connection's, at the last survey.
  };

  explicit Intake(int64_t limit) : limit_(limit) {}

  // Call it for every call that arrives, even one that is refused. What that sends must not be
  // taken for a long message of another.
  std::shared_ptr<Connection> Join(const std::string& peer);

  // Begins the waiting reads that there is room for.
  void BeginReads();

  // Nor does gRPC tell a silent camera from one that is sending, but the system does. Call this a
  // few times a second: it takes the room from the first kind, and lets those through that have
  // sent something small.
  void Survey(const ReceivedBytes& received);

  absl::Status Full() const;

  // Of the requests that have arrived.
  int64_t held_bytes() const { return held_bytes_; }
  bool has_waiting() const { return !waiting_.empty(); }
  int64_t limit() const { return limit_; }

 private:
  void Shed(const ReceivedBytes& received);

  const int64_t limit_;
  std::map<std::string, std::weak_ptr<Connection>> connections_;
  std::list<Claim*> waiting_;  // Oldest first.
  std::list<Claim*> reading_;
  std::list<Claim*> held_;
  int64_t claimed_bytes_ = 0;
  int64_t held_bytes_ = 0;
  bool stream_went_last_ = false;
};

}  // namespace spotter::server
