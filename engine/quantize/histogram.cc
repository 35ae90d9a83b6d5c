#include "engine/quantize/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace spotter::quantize {
namespace {

constexpr int kLastCode = 255;
// The ranges tried, from the whole down to a twentieth of it.
constexpr int kRanges = 74;
constexpr double kShrink = 0.96;
// In a detector the rare large values are often the objects, so their loss weighs more.
constexpr double kClippingWeight = 2;
// Below this, the products of scales would underflow.
constexpr double kLeastScale = 1e-12;

struct Mass {
  double value;
  double weight;
};

// Zero keeps a code of its own, for padding and ReLU.
Quantization CodesFor(double low, double high) {
  const double scale = std::max((high - low) / kLastCode, kLeastScale);
  return {static_cast<float>(scale), static_cast<int32_t>(std::lround(-low / scale))};
}

double SquaredError(const std::vector<Mass>& masses, Quantization codes) {
  const double scale = codes.scale;
  const double rounding = scale * scale / 12;
  double error = 0;
  for (const auto& [value, weight] : masses) {
    const double clipped =
        value - std::clamp(value, -codes.zero * scale, (kLastCode - codes.zero) * scale);
    // What is much smaller than a step loses only itself.
    error +=
        weight * std::max(kClippingWeight * clipped * clipped, std::min(value * value, rounding));
  }
  return error;
}

}  // namespace

void Histogram::Add(std::span<const float> values) {
  float lowest = lowest_;
  float highest = highest_;
  for (const float value : values) {
    ++counts_[std::bit_cast<uint32_t>(value) >> (32 - kBits)];
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
  lowest_ = lowest;
  highest_ = highest;
}

float Histogram::Middle(size_t bin) {
  return std::bit_cast<float>(static_cast<uint32_t>((2 * bin + 1) << (31 - kBits)));
}

bool Histogram::finite() const {
  for (size_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] > 0 && !std::isfinite(Middle(bin))) return false;
  }
  return true;
}

Quantization ChooseCodes(std::span<const Histogram* const> tensors) {
  std::vector<Mass> masses;
  double lowest = 0;
  double highest = 0;
  for (const Histogram* tensor : tensors) {
    lowest = std::min<double>(lowest, tensor->lowest_);
    highest = std::max<double>(highest, tensor->highest_);
    const size_t first = masses.size();
    double energy = std::numeric_limits<float>::min();
    for (size_t bin = 0; bin < tensor->counts_.size(); ++bin) {
      const auto count = static_cast<double>(tensor->counts_[bin]);
      if (count == 0) continue;
      const double value = std::clamp(Histogram::Middle(bin), tensor->lowest_, tensor->highest_);
      masses.push_back({value, count});
      energy += count * value * value;
    }
    for (size_t i = first; i < masses.size(); ++i) masses[i].weight /= energy;
  }

  Quantization best;
  double least_error = std::numeric_limits<double>::infinity();
  double reach = std::max(-lowest, highest);
  for (int range = 0; range < kRanges; ++range, reach *= kShrink) {
    const Quantization codes = CodesFor(std::max(lowest, -reach), std::min(highest, reach));
    const double error = SquaredError(masses, codes);
    if (error >= least_error) continue;
    best = codes;
    least_error = error;
  }
  return best;
}

}  // namespace spotter::quantize
