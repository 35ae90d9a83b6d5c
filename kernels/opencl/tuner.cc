#include "kernels/opencl/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include <absl/strings/numbers.h>

#include "kernels/opencl/driver.h"

namespace spotter::opencl {
namespace {

// Short jobs are repeated for about this many seconds, to outweigh the wait for the queue.
constexpr double kShortestRound = 0.0005;
constexpr int kMostRepeats = 16;
constexpr int kRounds = 3;

absl::StatusOr<double> SecondsEach(const Device& device, const Tuner::Trial& trial, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) SPOTTER_RETURN_IF_ERROR(trial());
  SPOTTER_RETURN_IF_ERROR(device.Finish());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

absl::StatusOr<double> Measure(const Device& device, const Tuner::Trial& trial, double to_beat) {
  // A driver may finish compiling at the first launch.
  SPOTTER_ASSIGN_OR_RETURN(double least, SecondsEach(device, trial, 1));
  for (int round = 0; round < kRounds; ++round) {
    const int repeats =
        static_cast<int>(std::min<double>(kShortestRound / least + 1, kMostRepeats));
    SPOTTER_ASSIGN_OR_RETURN(const double seconds, SecondsEach(device, trial, repeats));
    least = std::min(least, seconds);
    if (least > 2 * to_beat + kShortestRound) break;
  }
  return least;
}

absl::StatusOr<size_t> Race(const Device& device, size_t count, Tuner::Way way) {
  absl::StatusOr<size_t> winner = Unsupported(device.info().name, " can run it in no way");
  double record = INFINITY;
  for (size_t index = 0; index < count; ++index) {
    const absl::StatusOr<Tuner::Trial> trial = way(index);
    const absl::StatusOr<double> seconds =
        trial.ok() ? Measure(device, *trial, record) : trial.status();
    if (!seconds.ok() && !winner.ok()) winner = seconds.status();
    if (!seconds.ok() || *seconds >= record) continue;
    winner = index;
    record = *seconds;
  }
  return winner;
}

}  // namespace

absl::StatusOr<size_t> Tuner::Fastest(const Device& device, const std::string& key, size_t count,
                                      Way way) {
  Device::State& state = *device.state_;
  const std::scoped_lock lock(state.tuning_mutex);
  if (const auto known = state.fastest.find(key); known != state.fastest.end())
    return known->second;
  size_t index = 0;
  if (!absl::SimpleAtoi(state.cache.Find(key).value_or(""), &index) || index >= count) {
    SPOTTER_ASSIGN_OR_RETURN(index, Race(device, count, way));
    state.cache.Store(key, absl::StrCat(index));
  }
  return state.fastest[key] = index;
}

}  // namespace spotter::opencl
