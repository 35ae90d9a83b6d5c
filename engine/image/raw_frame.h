#pragma once

#include "engine/image/picture.h"
#include "engine/image/pixels.h"

namespace spotter {

// A view of the frame's own bytes, once its description is known to fit them.
absl::StatusOr<Pixels> PixelsOf(const RawPicture& frame);

}  // namespace spotter
