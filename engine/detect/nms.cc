#include "engine/detect/nms.h"

#include <algorithm>
#include <limits>
#include <map>

namespace spotter {
namespace {

// The boxes that are kept so far, by class and left edge. A box is compared only with those whose
// left edge is near enough to its own for the two to overlap that much.
class KeptBoxes {
 public:
  explicit KeptBoxes(float max_overlap_iou) : max_overlap_iou_(max_overlap_iou) {}

  // Keeps the box unless one that is kept covers it.
  bool Add(const Box& box, int class_id) {
    if (max_overlap_iou_ >= 1) return true;
    // A box that begins further left is too wide for this one to be that share of it.
    const float reach = max_overlap_iou_ > 0 ? (box.x_max - box.x_min) / max_overlap_iou_
                                             : std::numeric_limits<float>::infinity();
    const Key last = {class_id, box.x_max};
    for (auto other = boxes_.lower_bound({class_id, box.x_min - reach});
         other != boxes_.end() && other->first < last; ++other) {
      if (IntersectionOverUnion(other->second, box) > max_overlap_iou_) return false;
    }
    boxes_.emplace(Key(class_id, box.x_min), box);
    return true;
  }

 private:
  using Key = std::pair<int, float>;

  float max_overlap_iou_;
  std::multimap<Key, Box> boxes_;
};

}  // namespace

float IntersectionOverUnion(const Box& a, const Box& b) {
  const float width = std::min(a.x_max, b.x_max) - std::max(a.x_min, b.x_min);
  const float height = std::min(a.y_max, b.y_max) - std::max(a.y_min, b.y_min);
  if (width <= 0 || height <= 0) return 0;
  const auto area = [](const Box& box) {
    return (box.x_max - box.x_min) * (box.y_max - box.y_min);
  };
  return std::min(width * height / (area(a) + area(b) - width * height), 1.0f);
}

std::vector<Detection> SuppressOverlaps(std::span<const Detection> candidates,
                                        float max_overlap_iou, int64_t limit) {
  // A heap, since the limit is usually reached long before all are in order.
  std::vector<const Detection*> waiting;
  waiting.reserve(candidates.size());
  for (const Detection& candidate : candidates) waiting.push_back(&candidate);
  const auto is_weaker = [](const Detection* a, const Detection* b) {
    return a->score != b->score ? a->score < b->score : a > b;
  };
  std::ranges::make_heap(waiting, is_weaker);

  KeptBoxes boxes(max_overlap_iou);
  std::vector<Detection> kept;
  for (; !waiting.empty() && std::ssize(kept) < limit; waiting.pop_back()) {
    std::ranges::pop_heap(waiting, is_weaker);
    const Detection& strongest = *waiting.back();
    if (boxes.Add(strongest.box, strongest.class_id)) kept.push_back(strongest);
  }
  return kept;
}

}  // namespace spotter
