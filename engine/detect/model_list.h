#pragma once

#include <vector>

#include "engine/detect/description.h"
#include "engine/detect/detector.h"

namespace spotter {

// Reads the files that `options` names, but for the models themselves. There is at least one: that
// of `options.model` comes first, and then any others that the config lists.
absl::StatusOr<std::vector<Description>> ListModels(const DetectorOptions& options);

}  // namespace spotter
