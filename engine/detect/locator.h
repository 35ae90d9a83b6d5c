#pragma once

#include <functional>
#include <span>

#include "engine/detect/box_coding.h"
#include "kernels/box_rule.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"

namespace spotter {

// A row whose score is high enough.
struct Prediction {
  Row box;
  Row landmarks;
  Anchor anchor;
};

// How a head's rows become boxes. It is data, so that a device can follow it too.
struct Locator {
  // Gives each detection the box and landmarks of its prediction, in canvas pixels.
  absl::Status Locate(std::span<const Prediction> predictions, Extent canvas, cpu::Isa isa,
                      cpu::Context& context, std::span<Detection> found) const;

  BoxRule rule;
  std::function<Anchor(const Cell& cell, Extent canvas)> anchor;
};

// For boxes that the graph has finished. Landmarks are in the same unit, each as x and y, and a
// score if `landmark_columns` is 3.
Locator Finished(BoxCoding coding, int64_t landmark_columns = 2);

// For a box of offsets from the cell's corner and logarithms of its size, and landmarks that are
// offsets too, all in strides.
Locator CellOffsets();

// For distances to the left, top, right and bottom from a point `centre` of the way into the cell,
// and landmarks that are offsets from it.
Locator Distances(float centre, bool in_strides);

}  // namespace spotter
