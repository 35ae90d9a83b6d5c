#pragma once

#include <optional>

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

  // Runs on a worker. A `file` takes the place of the request's picture, which spares copying it.
  absl::StatusOr<v1::DetectResponse> Detect(const v1::DetectRequest& request,
                                            const Scheduler::Turn& turn,
                                            std::optional<absl::string_view> file = {}) const;
  // Also counts the picture for its source. A stream does that itself, as it skips some.
  absl::StatusOr<v1::DetectResponse> DetectAndCount(
      const v1::DetectRequest& request, const Scheduler::Turn& turn,
      std::optional<absl::string_view> file = {}) const;

  v1::ListModelsResponse ListModels() const;
  // The name of the model that a request for `name` would get.
  absl::StatusOr<std::string> FindModel(absl::string_view name) const;

 private:
  const ModelStore& models_;
  Metrics& metrics_;
};

// FrameInfo is sent back, and a reply that waits for its reader holds no place in the queue.
absl::Status CheckFrameInfoSize(size_t bytes);

}  // namespace spotter::server
