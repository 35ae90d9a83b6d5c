#pragma once

#include <absl/strings/string_view.h>

#include "kernels/letterbox.h"

namespace spotter {

// What precedes the TIFF structure in a JPEG's EXIF segment.
inline constexpr absl::string_view kExifPrefix("Exif\0\0", 6);

// Reads a TIFF structure. Empty or damaged metadata leaves the picture as it is, as viewers do.
Orientation ExifOrientation(absl::string_view tiff);

}  // namespace spotter
