#pragma once

#include <absl/status/statusor.h>

#include "inference/inference.pb.h"
#include "server/core/api.h"

namespace spotter::server {

// The Open Inference Protocol's ModelInfer, in terms of Detect. Runs on a worker.
absl::StatusOr<inference::ModelInferResponse> Infer(const Api& api,
                                                    const inference::ModelInferRequest& request,
                                                    const Scheduler::Turn& turn);

}  // namespace spotter::server
