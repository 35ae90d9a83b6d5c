#pragma once

#include <cstdint>
#include <map>

namespace spotter::cli::load {

// Milliseconds, in buckets that are 0.5% wide, so that a run of days takes no more memory than one
// of minutes. All figures are 0 while it is empty.
class Histogram {
 public:
  void Add(double milliseconds);

  int64_t count() const { return count_; }
  double max() const { return max_; }
  double Mean() const { return count_ > 0 ? sum_ / count_ : 0; }
  // The least value that `percent` of all do not exceed; never less, and at most 0.5% more.
  double Percentile(double percent) const;

 private:
  std::map<int, int64_t> buckets_;
  int64_t count_ = 0;
  double sum_ = 0;
  double max_ = 0;
};

}  // namespace spotter::cli::load
