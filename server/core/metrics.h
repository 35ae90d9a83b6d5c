#pragma once

#include <chrono>
#include <memory>
#include <string>

#include <absl/status/status.h>

#include "engine/detect/detection.h"
#include "server/core/scheduler.h"

namespace spotter::server {

// What the server tells Prometheus. Every series exists from the start. Thread-safe.
class Metrics {
 public:
  explicit Metrics(const Scheduler& scheduler);
  ~Metrics();

  // Counts a request. Only successes are timed: quick refusals would hide an overload.
  void RecordRequest(absl::StatusCode code, std::chrono::nanoseconds duration);
  void RecordStages(std::chrono::nanoseconds queued, const StageTimes& times);

  // In Prometheus's text format.
  std::string Render() const;

 private:
  struct Series;

  const Scheduler& scheduler_;
  std::unique_ptr<Series> series_;
};

}  // namespace spotter::server
