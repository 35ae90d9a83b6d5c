#pragma once

#include <string>

#include "engine/detect/description.h"
#include "engine/detect/head.h"
#include "engine/detect/runner.h"

namespace spotter {

// All that is needed to serve a model, with nothing left open.
struct Recognized {
  std::string family;
  std::string reason;
  Preprocessing preprocessing;
  Head head;
  Labels labels;
  std::string labels_source;
  Thresholds thresholds;
};

// Completes a description from the model's family. Unless that is named, the model must fit
// exactly one. It runs the network.
absl::StatusOr<Recognized> Recognize(const Runner& runner, const Description& description);

}  // namespace spotter
