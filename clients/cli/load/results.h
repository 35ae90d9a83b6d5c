#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/status.h>

#include "clients/cli/load/histogram.h"
#include "clients/cli/stages.h"

namespace spotter::cli::load {

enum class Pattern {
  kClosedLoop,  // `amount` callers, each of which calls again when it has its reply.
  kOpenLoop,    // `amount` calls a second, whatever the replies do.
  kCameras,     // `amount` streams of `fps` frames a second.
};

struct Load {
  Pattern pattern = Pattern::kClosedLoop;
  double amount = 1;
  double fps = 0;
};

// Such as "4 cameras at 30 fps".
std::string Describe(const Load& load);

// What became of the requests that were due in some span of time.
struct Tally {
  double seconds = 0;
  Histogram latency;  // Of results, from when each was due.
  int64_t skipped = 0;
  int64_t failed = 0;
  int64_t arrived = 0;  // Results that came within the span, whenever they were due.

  int64_t Requests() const { return latency.count() + skipped + failed; }
  double PerSecond(int64_t count) const { return seconds > 0 ? count / seconds : 0; }
  double Throughput() const { return PerSecond(arrived); }
  double PercentOfRequests(int64_t count) const {
    return count > 0 ? 100.0 * count / Requests() : 0;
  }
};

struct Errors {
  int64_t count = 0;
  std::string first_message;
};

// One load, held for some time.
struct Step {
  Load load;
  Tally total;
  std::vector<Tally> timeline;
  std::map<absl::StatusCode, Errors> errors;
  std::array<Histogram, kStageNames.size()> stages;
  // Of the generator: how long after they were due it sent requests, and the cores that it used.
  Histogram lateness;
  double cores = 0;
  std::vector<std::string> misses;
};

struct Objectives {
  std::optional<double> max_p99_ms;
  std::optional<double> min_throughput;
  std::optional<double> max_error_percent;
  std::optional<double> max_skip_percent;
};

// Such as "p99 up to 50 ms, up to 0% failed, up to 1% skipped". Empty if none is stated.
std::string Describe(const Objectives& objectives);

// A sentence for each objective that is missed. Latency is of results alone, so once any objective
// is stated, errors and skips have limits too. Having no result at all is always a miss.
std::vector<std::string> Misses(const Objectives& objectives, const Tally& tally);

// The number of cameras to try next, or nothing once the most that meet the objectives is known.
std::optional<int> NextCameraCount(const std::vector<Step>& tried);
// The most cameras that have met them.
int Capacity(const std::vector<Step>& tried);

struct Run {
  std::string server;
  std::string model;
  Objectives objectives;
  size_t pictures = 0;
  size_t mean_request_bytes = 0;
  std::vector<Step> steps;
  std::optional<int> capacity;  // If it was searched for, and to the end.
  bool passed = false;
};

// Such as "The server holds 6 cameras at 30 fps." For a run that has a capacity.
std::string CapacitySentence(const Run& run);

}  // namespace spotter::cli::load
