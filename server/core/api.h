#pragma once

#include <chrono>

#include <absl/status/statusor.h>

#include "engine/detect/detector.h"
#include "server/core/metrics.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::server {

// What the API's messages mean, whichever protocol carried them. Thread-safe.
class Api {
 public:
  Api(const Detector& detector, Metrics& metrics) : detector_(detector), metrics_(metrics) {}

  // Runs on a worker, after the request has waited for `queued`.
  absl::StatusOr<v1::DetectResponse> Detect(const v1::DetectRequest& request,
                                            Detector::Workspace& workspace,
                                            std::chrono::nanoseconds queued) const;

  v1::ListModelsResponse ListModels() const;

 private:
  const Detector& detector_;
  Metrics& metrics_;
};

}  // namespace spotter::server
