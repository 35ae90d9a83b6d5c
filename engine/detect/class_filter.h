#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "engine/detect/detection.h"

namespace spotter {

// Classes may share a label.
using ClassIds = std::multimap<std::string, int>;

// The score that one request demands of each class.
class ClassFilter {
 public:
  // `min_score` is for the labels that have none of their own.
  static absl::StatusOr<ClassFilter> For(const DetectOptions& options, float min_score,
                                         const ClassIds& class_ids);

  bool Passes(const Detection& found) const { return found.score >= min_scores_[found.class_id]; }
  // Nothing below it passes.
  float lowest() const;

 private:
  std::vector<float> min_scores_;  // Infinite for a class that is not wanted.
};

// For a score or a share.
absl::Status CheckFraction(absl::string_view name, float value);

}  // namespace spotter
