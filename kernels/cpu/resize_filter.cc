#include "kernels/cpu/resize_filter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace spotter::cpu {
namespace {

// Positions are fractions of whole numbers, so that a tap exactly on an input is found to be so.

double Cubic(double d) {
  return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : ((-0.75 * d + 3.75) * d - 6) * d + 3;
}

// Without its constant factor, for d other than 0.
double Lanczos4(double d) {
  return std::sin(std::numbers::pi * d) * std::sin(std::numbers::pi / 4 * d) / (d * d);
}

template <typename Add>
void AddAreaTaps(bool grows, const ResizeAxis& axis, int64_t o, const Add& add) {
  // In units of 1 / axis.to inputs.
  const int64_t begin = o * axis.from;
  const int64_t end = begin + axis.from;
  const int64_t first = begin / axis.to;
  if (grows) {
    const int64_t beyond = std::max<int64_t>(end - (first + 1) * axis.to, 0) % axis.from;
    add(first, axis.from - beyond);
    return add(first + 1, beyond);
  }
  for (int64_t i = first; i * axis.to < end; ++i) {
    add(i, std::min((i + 1) * axis.to, end) - std::max(i * axis.to, begin));
  }
}

// Calls add(index, weight) in ascending order. The weights need not sum to 1.
template <typename Add>
void AddTaps(ResizeMode mode, bool grows, const ResizeAxis& axis, int64_t o, const Add& add) {
  if (mode == ResizeMode::kNearest) return add(o * axis.from / axis.to, 1);
  if (mode == ResizeMode::kArea) return AddAreaTaps(grows, axis, o, add);
  const int64_t unit = 2 * axis.to * axis.reduction;
  const int64_t centre_plus_one = (2 * o + 1) * axis.from + 2 * axis.to * axis.skipped + unit / 2;
  const int64_t below = centre_plus_one / unit - 1;
  const double t = static_cast<double>(centre_plus_one % unit) / unit;
  if (t == 0 || mode == ResizeMode::kLinear) {
    add(below, 1 - t);
    return add(below + 1, t);
  }
  const int radius = mode == ResizeMode::kCubic ? 2 : 4;
  for (int j = 1 - radius; j <= radius; ++j) {
    add(below + j, (mode == ResizeMode::kCubic ? Cubic : Lanczos4)(std::abs(t - j)));
  }
}

}  // namespace

ResizeFilter::ResizeFilter(ResizeMode mode, bool grows, const ResizeAxis& axis) {
  const int64_t last = axis.stored() - 1;
  bounds.reserve(axis.to + 1);
  taps.reserve(2 * axis.to);
  for (int64_t o = 0; o < axis.to; ++o) {
    const int64_t first = bounds.back();
    double total = 0;
    AddTaps(mode, grows, axis, axis.reversed ? axis.to - 1 - o : o, [&](int64_t i, double weight) {
      if (weight == 0) return;
      const auto index = static_cast<int32_t>(std::clamp<int64_t>(i, 0, last));
      if (std::ssize(taps) == first || taps.back().index != index) taps.push_back({index, 0});
      taps.back().weight += weight;
      total += weight;
    });
    for (Tap& tap : std::span(taps).subspan(first)) tap.weight /= total;
    bounds.push_back(std::ssize(taps));
    most_taps = std::max(most_taps, bounds.back() - first);
  }
}

}  // namespace spotter::cpu
