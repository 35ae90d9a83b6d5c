#pragma once

#include <cstdint>
#include <vector>

#include <absl/status/statusor.h>

#include "engine/detect/detection.h"

namespace spotter {

// Each costs one run of the network. Tiles of 640 pixels cover a 50-megapixel photo.
inline constexpr int64_t kMaxTiles = 256;

// The parts of an upright picture that the network looks at: the region of interest or the whole
// picture, and then its tiles, if it is larger than one. `input` is the model's size.
absl::StatusOr<std::vector<Rect>> WindowsOf(Extent picture, Extent input,
                                            const DetectOptions& options);

}  // namespace spotter
