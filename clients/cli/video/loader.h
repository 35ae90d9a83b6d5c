#pragma once

#include <absl/status/statusor.h>

#include "clients/cli/video/module.h"

namespace spotter::cli::video {

// Sets the variables that OpenCV reads as it loads. Call it before any thread is started.
void PrepareEnvironment();

// Loads the module that is installed with this program. It stays loaded.
absl::StatusOr<const Module*> LoadModule();

}  // namespace spotter::cli::video
