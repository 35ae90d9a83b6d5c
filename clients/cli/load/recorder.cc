#include "clients/cli/load/recorder.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace spotter::cli::load {
namespace {

// One for each second, within what a plot can show.
double IntervalCount(double seconds) { return std::clamp(std::round(seconds), 2.0, 240.0); }

double Milliseconds(Clock::duration time) { return 1e3 * Seconds(time).count(); }

}  // namespace

Recorder::Recorder(const Load& load, Clock::time_point start, double seconds)
    : start_(start), interval_seconds_(seconds / IntervalCount(seconds)), step_{load, {seconds}} {
  step_.timeline.resize(static_cast<size_t>(IntervalCount(seconds)), {interval_seconds_});
}

template <typename Change>
bool Recorder::Count(Clock::time_point time, Change change) {
  const double at = Seconds(time - start_).count();
  if (at < 0 || at >= step_.total.seconds) return false;
  change(step_.total);
  const auto interval = static_cast<size_t>(at / interval_seconds_);
  change(step_.timeline[std::min(interval, step_.timeline.size() - 1)]);
  return true;
}

void Recorder::Sent(Clock::time_point due, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  if (due >= start_) step_.lateness.Add(Milliseconds(now - due));
}

void Recorder::Result(Clock::time_point due, Clock::time_point now, const v1::Timing& timing) {
  const std::scoped_lock lock(mutex_);
  Count(now, [](Tally& tally) { ++tally.arrived; });
  if (!Count(due, [&](Tally& tally) { tally.latency.Add(Milliseconds(now - due)); })) return;
  const StageTimes times = StageMilliseconds(timing);
  for (size_t stage = 0; stage < times.size(); ++stage) step_.stages[stage].Add(times[stage]);
}

void Recorder::Skipped(Clock::time_point due) {
  const std::scoped_lock lock(mutex_);
  Count(due, [](Tally& tally) { ++tally.skipped; });
}

void Recorder::Failed(Clock::time_point due, const absl::Status& status) {
  const std::scoped_lock lock(mutex_);
  if (!Count(due, [](Tally& tally) { ++tally.failed; })) return;
  Errors& errors = step_.errors[status.code()];
  if (errors.count++ == 0) errors.first_message = std::string(status.message());
}

void Recorder::CutShort(Clock::time_point end) {
  const std::scoped_lock lock(mutex_);
  const double seconds = std::clamp(Seconds(end - start_).count(), 0.0, step_.total.seconds);
  step_.total.seconds = seconds;
  const auto intervals = static_cast<size_t>(std::ceil(seconds / interval_seconds_));
  step_.timeline.resize(std::min(intervals, step_.timeline.size()));
  if (step_.timeline.empty()) return;
  step_.timeline.back().seconds = seconds - (step_.timeline.size() - 1) * interval_seconds_;
}

Tally Recorder::Total(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  Tally total = step_.total;
  total.seconds = std::clamp(Seconds(now - start_).count(), 0.0, total.seconds);
  return total;
}

Step Recorder::Finish() && { return std::move(step_); }

}  // namespace spotter::cli::load
