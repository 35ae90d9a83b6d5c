#pragma once

#include <array>

#include "kernels/letterbox.h"

namespace spotter {

// A level of red, green or blue, as a weighed sum of Y, U and V.
struct ColourWeights {
  float y;
  float u;
  float v;
  float bias;
};

// For each of the canvas's channels.
using ColourMatrix = std::array<ColourWeights, 3>;

ColourMatrix MatrixFor(YuvEncoding encoding, const Normalization& normalization);

}  // namespace spotter
