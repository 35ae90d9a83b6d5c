#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>

namespace spotter::server {

// What a client may send on a call before the server reads it. A JPEG frame fits in one go.
inline constexpr int kWindowBytes = 1 << 20;

// Bounds the memory of requests. gRPC tells a message's size only once it has buffered all of it,
// so a read may begin only when there is room for the size that is expected. For one thread.
//
// Nor does gRPC tell a silent camera from one that is sending. So each kind of read may reserve
// only a share, and a reservation lapses if others wait for it.
class Intake {
  struct Lane;

 public:
  using Clock = std::chrono::steady_clock;

  enum class Kind { kCall, kFirstFrame, kNextFrame };

  // One request's memory: waited for, then reserved while it is read, and then held.
  class Claim {
   public:
    // `begin` is called once there is room, which may be at once.
    Claim(Intake& intake, Kind kind, int64_t expected_bytes, std::function<void()> begin);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    void Arrived(int64_t bytes);

   private:
    friend class Intake;
    void MoveTo(std::list<Claim*>& list);
    void Begin(bool reserve);

    Intake& intake_;
    Lane& lane_;
    const int64_t expected_bytes_;
    std::function<void()> begin_;
    Clock::time_point since_ = Clock::now();  // That it is in its list.
    std::list<Claim*>* list_;
    std::list<Claim*>::iterator place_;
    int64_t held_bytes_ = 0;
  };

  Intake(int64_t limit, Clock::duration reservation_time)
      : limit_(limit),
        reservation_time_(reservation_time),
        lanes_{{.share = limit}, {.share = limit / 4}, {.share = limit / 2}} {}

  // Begins the waiting reads that there is room for, oldest first.
  void BeginReads();

  // Of the requests that have arrived.
  int64_t held_bytes() const { return held_bytes_; }
  int64_t limit() const { return limit_; }

 private:
  struct Lane {
    int64_t share;
    int64_t reserved_bytes = 0;
    Clock::time_point large_arrived_at;
    // Oldest first.
    std::list<Claim*> waiting;
    std::list<Claim*> reserving;
  };

  // The oldest waiting claim that its lane's share has room for.
  Claim* Next() const;
  void Lapse(Lane& lane);

  const int64_t limit_;
  const Clock::duration reservation_time_;
  Lane lanes_[3];  // By Kind.
  std::list<Claim*> others_;
  int64_t reserved_bytes_ = 0;
  int64_t held_bytes_ = 0;
};

}  // namespace spotter::server
