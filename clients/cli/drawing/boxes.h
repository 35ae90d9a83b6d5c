#pragma once

#include <absl/status/status.h>

#include "clients/cli/drawing/bitmap.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::cli {

// Outlines each detection in its class's colour, with a tag that gives its label and score, and
// marks its visible landmarks.
absl::Status DrawBoxes(const v1::DetectResponse& response, Bitmap& upright);

}  // namespace spotter::cli
