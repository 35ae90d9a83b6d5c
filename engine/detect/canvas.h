#pragma once

#include "engine/detect/detection.h"
#include "kernels/letterbox.h"

namespace spotter {

// Puts a picture in the top left corner of the model's input, as large as fits with its aspect
// ratio kept. With `trim`, the canvas ends at the first multiple of kCanvasMultiple past it.
Placement FitInCorner(Extent picture, Extent input, bool trim);

// From canvas pixels to those of the picture, without clipping.
Box ToPicture(const Box& box, const Placement& placement, Extent picture);

Box Clip(const Box& box, Extent picture);

}  // namespace spotter
