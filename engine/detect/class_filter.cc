#include "engine/detect/class_filter.h"

#include <algorithm>
#include <limits>

#include <absl/strings/escaping.h>

#include "kernels/status.h"

namespace spotter {
namespace {

// Of a caller's label, an error repeats at most this many bytes.
constexpr size_t kMaxQuotedBytes = 64;

template <typename Visit>
absl::Status ForEachClass(const ClassIds& class_ids, const std::string& label, const Visit& visit) {
  const auto [first, last] = class_ids.equal_range(label);
  if (first == last) {
    return Invalid("unknown label \"", absl::CHexEscape(label.substr(0, kMaxQuotedBytes)),
                   "\"; ListModels gives the model's ", class_ids.size(), " labels");
  }
  for (auto entry = first; entry != last; ++entry) visit(entry->second);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ClassFilter> ClassFilter::For(const DetectOptions& options, float min_score,
                                             const ClassIds& class_ids) {
  std::vector<float> own(class_ids.size(), min_score);
  for (const auto& entry : options.label_min_scores) {
    SPOTTER_RETURN_IF_ERROR(
        ForEachClass(class_ids, entry.first, [&](int id) { own[id] = entry.second; }));
    SPOTTER_RETURN_IF_ERROR(CheckFraction("the min_score of " + entry.first, entry.second));
  }
  ClassFilter filter;
  if (options.labels.empty()) {
    filter.min_scores_ = std::move(own);
    return filter;
  }
  filter.min_scores_.assign(own.size(), std::numeric_limits<float>::infinity());
  for (const std::string& label : options.labels) {
    SPOTTER_RETURN_IF_ERROR(
        ForEachClass(class_ids, label, [&](int id) { filter.min_scores_[id] = own[id]; }));
  }
  return filter;
}

float ClassFilter::lowest() const { return std::ranges::min(min_scores_); }

absl::Status CheckFraction(absl::string_view name, float value) {
  if (value >= 0 && value <= 1) return absl::OkStatus();
  return Invalid(name, " is ", value, ", but must be from 0 to 1");
}

}  // namespace spotter
