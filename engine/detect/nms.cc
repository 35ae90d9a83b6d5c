#include "engine/detect/nms.h"

#include <algorithm>

namespace spotter {

float IntersectionOverUnion(const Box& a, const Box& b) {
  const float width = std::min(a.x_max, b.x_max) - std::max(a.x_min, b.x_min);
  const float height = std::min(a.y_max, b.y_max) - std::max(a.y_min, b.y_min);
  if (width <= 0 || height <= 0) return 0;
  const auto area = [](const Box& box) {
    return (box.x_max - box.x_min) * (box.y_max - box.y_min);
  };
  return std::min(width * height / (area(a) + area(b) - width * height), 1.0f);
}

void SuppressOverlaps(std::vector<Detection>& detections, float max_overlap_iou, int64_t limit) {
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  auto kept_end = detections.begin();
  for (const Detection& candidate : detections) {
    if (kept_end - detections.begin() == limit) break;
    const bool covered = std::any_of(detections.begin(), kept_end, [&](const Detection& kept) {
      return kept.class_id == candidate.class_id &&
             IntersectionOverUnion(kept.box, candidate.box) > max_overlap_iou;
    });
    if (!covered) *kept_end++ = candidate;
  }
  detections.erase(kept_end, detections.end());
}

}  // namespace spotter
