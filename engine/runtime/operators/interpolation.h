#pragma once

// The filters of Resize and GridSample, by a tap's distance from the point.

#include <algorithm>
#include <cmath>

namespace spotter::operators {

inline double LinearWeight(double distance) { return std::max(1 - std::abs(distance), 0.0); }

// Keys' cubic convolution.
inline double CubicWeight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace spotter::operators
