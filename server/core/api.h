#pragma once

#include <chrono>

#include <absl/status/statusor.h>

#include "server/core/metrics.h"
#include "server/core/registry.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::server {

// What the API's messages mean, whichever protocol carried them. Thread-safe.
class Api {
 public:
  Api(const Registry& registry, Metrics& metrics) : registry_(registry), metrics_(metrics) {}

  // Runs on a worker, after the request has waited for `queued`.
  absl::StatusOr<v1::DetectResponse> Detect(const v1::DetectRequest& request,
                                            Detector::Workspace& workspace,
                                            std::chrono::nanoseconds queued) const;

  v1::ListModelsResponse ListModels() const;

 private:
  const Registry& registry_;
  Metrics& metrics_;
};

}  // namespace spotter::server
