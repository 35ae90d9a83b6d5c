#pragma once

// A request's messages as the engine's types.

#include <absl/status/statusor.h>

#include "engine/detect/detection.h"
#include "engine/image/picture.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::server {

// The picture points into the request.
absl::StatusOr<Picture> ToPicture(const v1::DetectRequest& request);
Picture ToPicture(absl::string_view file);

DetectOptions ToOptions(const v1::DetectOptions& message);

}  // namespace spotter::server
