#pragma once

#include <absl/status/statusor.h>

#include "server/core/metrics.h"
#include "server/core/model_store.h"
#include "server/core/scheduler.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::server {

// What the API's messages mean, whichever protocol carried them. Thread-safe.
class Api {
 public:
  Api(const ModelStore& models, Metrics& metrics) : models_(models), metrics_(metrics) {}

  // Runs on a worker.
  absl::StatusOr<v1::DetectResponse> Detect(const v1::DetectRequest& request,
                                            const Scheduler::Turn& turn) const;

  v1::ListModelsResponse ListModels() const;

 private:
  const ModelStore& models_;
  Metrics& metrics_;
};

// FrameInfo is sent back, and a reply that waits for its reader holds no place in the queue.
absl::Status CheckFrameInfoSize(size_t bytes);

}  // namespace spotter::server
