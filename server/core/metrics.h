#pragma once

#include <chrono>
#include <memory>
#include <string>

#include <absl/status/status.h>

#include "engine/detect/detection.h"
#include "server/core/model_store.h"
#include "server/core/scheduler.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::server {

enum class FrameOutcome { kDetected, kSkipped, kFailed };

// What the server tells Prometheus. Thread-safe.
class Metrics {
 public:
  Metrics(const Scheduler& scheduler, const ModelStore& models);
  ~Metrics();

  // Counts a request. Only successes are timed: quick refusals would hide an overload.
  void RecordRequest(absl::StatusCode code, std::chrono::nanoseconds duration);
  void RecordStages(std::chrono::nanoseconds queued, const StageTimes& times);
  void RecordFrame(const v1::FrameInfo& frame, FrameOutcome outcome);
  void SetBufferedBytes(int64_t bytes);

  // In Prometheus's text format.
  std::string Render() const;

 private:
  struct Series;

  const Scheduler& scheduler_;
  const ModelStore& models_;
  std::unique_ptr<Series> series_;
};

}  // namespace spotter::server
