#pragma once

#include <span>
#include <vector>

#include "engine/detect/detection.h"
#include "engine/detect/nms.h"

namespace spotter {

// What the network found in one window: highest score first, in pixels of the picture, and clipped
// to the window.
struct Pass {
  Rect window;
  std::vector<Detection> found;
};

// One box for each object, however many passes saw it or a piece of it. The first window holds all
// the others, which have one size. Pieces that add up to no whole object are dropped.
std::vector<Detection> JoinAtSeams(std::span<const Pass> passes, Rivals rivals);

}  // namespace spotter
