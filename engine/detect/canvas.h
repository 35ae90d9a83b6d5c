#pragma once

#include <span>
#include <string>

#include "engine/detect/detection.h"
#include "kernels/letterbox.h"

namespace spotter {

inline constexpr int64_t kMaxInputSide = 4096;

// How a picture is put on a model's input.
enum class Fit {
  kCorner,     // As large as fits with its aspect ratio kept, at the top left, and padded.
  kCentred,    // Likewise, in the middle.
  kStretched,  // Over the whole input.
  kUnpadded,   // Over a whole canvas, which has the picture's aspect ratio if it can be trimmed.
};

struct Preprocessing {
  Fit fit = Fit::kCorner;
  Normalization normalization;
  Extent size = {640, 640};
  // If not 0, the canvas shrinks around the picture, to a multiple of this.
  int64_t trim_multiple = 0;
};

// In words, but for the size.
std::string ToString(const Preprocessing& preprocessing);

Placement Place(Extent picture, const Preprocessing& preprocessing);

// The least size of the whole picture at which each of its windows has the pixels for its place.
Extent SizeNeeded(Extent picture, std::span<const Rect> windows,
                  const Preprocessing& preprocessing);

// From canvas pixels to those of the picture, without clipping.
void MoveToPicture(const Placement& placement, Extent picture, Detection& detection);

// From pixels of a window to those of its picture.
void MoveOutOf(const Rect& window, Detection& detection);

Box BoxOf(const Rect& rect);

Box Clip(const Box& box, Extent picture);

}  // namespace spotter
