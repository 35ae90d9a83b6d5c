#include "clients/cli/load/histogram.h"

#include <algorithm>
#include <cmath>

namespace spotter::cli::load {
namespace {

constexpr double kGrowth = 1.005;
constexpr double kNanosecond = 1e-6;

}  // namespace

void Histogram::Add(double milliseconds) {
  const double steps = std::log(std::max(milliseconds, kNanosecond)) / std::log(kGrowth);
  ++buckets_[static_cast<int>(std::ceil(steps))];
  ++count_;
  sum_ += milliseconds;
  max_ = std::max(max_, milliseconds);
}

double Histogram::Percentile(double percent) const {
  int64_t seen = 0;
  for (const auto& [bucket, count] : buckets_) {
    seen += count;
    if (100.0 * seen >= percent * count_) return std::min(std::pow(kGrowth, bucket), max_);
  }
  return max_;
}

}  // namespace spotter::cli::load
