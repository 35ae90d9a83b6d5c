#include "kernels/reference/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/reference/elements.h"

namespace spotter::reference {
namespace {

struct Tap {
  int64_t index;
  double weight;
};
using Taps = std::vector<Tap>;

double Sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double WeightAt(ResizeMode mode, double d) {
  if (mode == ResizeMode::kLinear) return 1 - d;
  if (mode == ResizeMode::kLanczos4) return Sinc(d) * Sinc(d / 4);
  return d <= 1 ? 1.25 * d * d * d - 2.25 * d * d + 1
                : -0.75 * d * d * d + 3.75 * d * d - 6 * d + 3;
}

// The taps of output `o`, before their indices are clamped and their weights normalized.
Taps RawTaps(ResizeMode mode, bool grows, int64_t in, int64_t out, int64_t o) {
  const double ratio = static_cast<double>(in) / out;
  const int64_t first = o * in / out;
  if (mode == ResizeMode::kNearest) return {{first, 1}};
  if (mode == ResizeMode::kArea && grows) {
    const int64_t u_times_in = (o + 1) * in - (first + 1) * out;
    const double t = u_times_in > 0 ? static_cast<double>(u_times_in % in) / in : 0;
    return {{first, 1 - t}, {first + 1, t}};
  }
  Taps taps;
  if (mode == ResizeMode::kArea) {
    for (int64_t i = first; i * out < (o + 1) * in; ++i) {
      taps.push_back({i, std::min(i + 1.0, (o + 1) * ratio) - std::max(i + 0.0, o * ratio)});
    }
    return taps;
  }
  const int radius = mode == ResizeMode::kLinear ? 1 : mode == ResizeMode::kCubic ? 2 : 4;
  const double centre = (o + 0.5) * ratio - 0.5;
  const auto below = static_cast<int64_t>(std::floor(centre));
  for (int64_t i = below - radius + 1; i <= below + radius; ++i) {
    taps.push_back({i, WeightAt(mode, std::abs(centre - i))});
  }
  return taps;
}

std::vector<Taps> TapsOfAxis(ResizeMode mode, bool grows, int64_t in, int64_t out) {
  std::vector<Taps> axis;
  for (int64_t o = 0; o < out; ++o) {
    Taps& taps = axis.emplace_back(RawTaps(mode, grows, in, out, o));
    double total = 0;
    for (const Tap& tap : taps) total += tap.weight;
    for (Tap& tap : taps) tap = {std::clamp<int64_t>(tap.index, 0, in - 1), tap.weight / total};
  }
  return axis;
}

}  // namespace

void Resize(const ResizeDesc& desc, const void* input, void* output) {
  const TensorDesc from = AsNhwc(desc.input);
  const TensorDesc to = AsNhwc(desc.output);
  const bool grows = to.height() > from.height() || to.width() > from.width();
  const std::vector<Taps> rows = TapsOfAxis(desc.mode, grows, from.height(), to.height());
  const std::vector<Taps> columns = TapsOfAxis(desc.mode, grows, from.width(), to.width());
  ForEachElement(to, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    double sum = 0;
    for (const Tap& row : rows[y]) {
      for (const Tap& column : columns[x]) {
        sum += row.weight * column.weight *
               Read(from.type, input, OffsetOf(from, n, c, row.index, column.index));
      }
    }
    Write(to.type, output, OffsetOf(to, n, c, y, x), sum);
  });
}

}  // namespace spotter::reference
