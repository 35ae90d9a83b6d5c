#pragma once

#include <cstdint>

#include "kernels/letterbox.h"

namespace spotter {

// Above a 64-megapixel phone camera.
inline constexpr int64_t kMaxPicturePixels = int64_t{1} << 26;
inline constexpr int64_t kMaxPictureSide = 65535;

// The picture is not empty, and is within the limits.
absl::Status CheckPictureSize(Extent size);

// Samples in someone else's memory.
struct Pixels {
  const uint8_t* data = nullptr;
  SourceLayout layout;
};

// Rows with no gaps, whose pixels are grey (1 channel) or start with red, green and blue.
PixelLayout PackedLayout(Extent size, int64_t channels, int64_t reduction = 1);

}  // namespace spotter
