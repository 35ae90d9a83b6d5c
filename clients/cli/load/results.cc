#include "clients/cli/load/results.h"

#include <algorithm>
#include <limits>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

namespace spotter::cli::load {
namespace {

// A camera's odd skip is no fault, and 1% is what a 99th percentile leaves out as well.
constexpr double kUsualMaxSkipPercent = 1;

bool AnyIsStated(const Objectives& objectives) {
  const auto& [max_p99, min_throughput, max_errors, max_skips] = objectives;
  return max_p99 || min_throughput || max_errors || max_skips;
}

}  // namespace

std::string Describe(const Load& load) {
  const char* plural = load.amount == 1 ? "" : "s";
  if (load.pattern == Pattern::kClosedLoop) return absl::StrCat(load.amount, " caller", plural);
  if (load.pattern == Pattern::kOpenLoop) return absl::StrCat(load.amount, " call", plural, "/s");
  return absl::StrCat(load.amount, " camera", plural, " at ", load.fps, " fps");
}

std::string Describe(const Objectives& objectives) {
  if (!AnyIsStated(objectives)) return "";
  const auto& [max_p99, min_throughput, max_errors, max_skips] = objectives;
  return absl::StrCat(max_p99 ? absl::StrCat("p99 up to ", *max_p99, " ms, ") : "",
                      min_throughput ? absl::StrCat(*min_throughput, " results/s or more, ") : "",
                      "up to ", max_errors.value_or(0), "% failed, up to ",
                      max_skips.value_or(kUsualMaxSkipPercent), "% skipped");
}

std::vector<std::string> Misses(const Objectives& objectives, const Tally& tally) {
  if (tally.latency.count() == 0) return {"no request had a result"};
  if (!AnyIsStated(objectives)) return {};
  const auto& [max_p99, min_throughput, max_errors, max_skips] = objectives;

  std::vector<std::string> misses;
  if (const double p99 = tally.latency.Percentile(99); max_p99 && p99 > *max_p99)
    misses.push_back(absl::StrFormat("p99 is %.1f ms, over %g", p99, *max_p99));
  if (min_throughput && tally.Throughput() < *min_throughput) {
    misses.push_back(
        absl::StrFormat("%.1f results/s is under %g", tally.Throughput(), *min_throughput));
  }
  const auto limit = [&](const char* what, int64_t count, double most) {
    if (const double percent = tally.PercentOfRequests(count); percent > most)
      misses.push_back(absl::StrFormat("%.3g%% %s, over %g%%", percent, what, most));
  };
  limit("failed", tally.failed, max_errors.value_or(0));
  limit("were skipped", tally.skipped, max_skips.value_or(kUsualMaxSkipPercent));
  return misses;
}

int Capacity(const std::vector<Step>& tried) {
  int most = 0;
  for (const Step& step : tried) {
    if (step.misses.empty()) most = std::max(most, static_cast<int>(step.load.amount));
  }
  return most;
}

std::optional<int> NextCameraCount(const std::vector<Step>& tried) {
  const int held = Capacity(tried);
  constexpr int kNone = std::numeric_limits<int>::max();
  int too_many = kNone;
  for (const Step& step : tried) {
    if (!step.misses.empty()) too_many = std::min(too_many, static_cast<int>(step.load.amount));
  }
  if (too_many == kNone) return std::max(2 * held, 1);
  if (too_many == held + 1) return std::nullopt;
  return (held + too_many) / 2;
}

std::string CapacitySentence(const Run& run) {
  const Load held = {Pattern::kCameras, static_cast<double>(run.capacity.value_or(0)),
                     run.steps.front().load.fps};
  return absl::StrCat("The server holds ", Describe(held), ".");
}

}  // namespace spotter::cli::load
