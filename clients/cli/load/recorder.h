#pragma once

#include <chrono>
#include <mutex>

#include "clients/cli/load/results.h"

namespace spotter::cli::load {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point After(Clock::time_point time, double seconds) {
  return time + std::chrono::round<Clock::duration>(Seconds(seconds));
}

// Gathers a Step from any thread. Only requests that are due from `start` to its end count.
class Recorder {
 public:
  Recorder(const Load& load, Clock::time_point start, double seconds);

  void Sent(Clock::time_point due, Clock::time_point now);
  void Result(Clock::time_point due, Clock::time_point now, const v1::Timing& timing);
  void Skipped(Clock::time_point due);
  void Failed(Clock::time_point due, const absl::Status& status);

  // Ends the step sooner than planned.
  void CutShort(Clock::time_point end);

  // So far.
  Tally Total(Clock::time_point now);
  Step Finish() &&;

 private:
  // Applies `change` to the total and to the interval that holds `time`, if any does.
  template <typename Change>
  bool Count(Clock::time_point time, Change change);

  const Clock::time_point start_;
  const double interval_seconds_;
  std::mutex mutex_;
  Step step_;
};

}  // namespace spotter::cli::load
