#include "engine/detect/nms.h"

#include <algorithm>
#include <utility>

#include "kernels/element_type.h"

namespace spotter {
namespace {

// The boxes that are kept so far, filed in a grid by their centres. A box is compared only with
// those whose centre is near enough to its own for the two to overlap that much.
class KeptBoxes {
 public:
  KeptBoxes(std::span<const Detection> candidates, float max_overlap_iou, Rivals rivals)
      : rivals_(rivals),
        max_overlap_iou_(max_overlap_iou),
        // They would share that part of the longer side, so neither is much the longer. The 0.01
        // allows for rounding.
        reach_((1.01f - max_overlap_iou) / std::clamp(2 * max_overlap_iou, 1e-9f, 1.0f)) {
    for (const Detection& candidate : candidates) {
      width_ = std::max(width_, CentreX(candidate.box));
      height_ = std::max(height_, CentreY(candidate.box));
    }
  }

  // Keeps the detection, which must outlive this, unless one that is kept covers it.
  bool Add(const Detection& detection) {
    const Box& box = detection.box;
    if (max_overlap_iou_ < 1 && Covers(detection)) return false;
    int& last = last_in_cell_[CellOf(CentreY(box), height_)][CellOf(CentreX(box), width_)];
    entries_.push_back({&detection, std::exchange(last, static_cast<int>(entries_.size()))});
    return true;
  }

 private:
  static constexpr int kCells = 32;

  struct Entry {
    const Detection* detection;
    int previous_in_cell;
  };

  static float CentreX(const Box& box) { return (box.x_min + box.x_max) / 2; }
  static float CentreY(const Box& box) { return (box.y_min + box.y_max) / 2; }
  static int CellOf(float position, float extent) {
    return std::clamp(ConvertElement<int>(position / extent * kCells), 0, kCells - 1);
  }

  bool Covers(const Detection& detection) const {
    const Box& box = detection.box;
    const float reach_x = reach_ * (box.x_max - box.x_min);
    const float reach_y = reach_ * (box.y_max - box.y_min);
    const int left = CellOf(CentreX(box) - reach_x, width_);
    const int right = CellOf(CentreX(box) + reach_x, width_);
    const int bottom = CellOf(CentreY(box) + reach_y, height_);
    for (int y = CellOf(CentreY(box) - reach_y, height_); y <= bottom; ++y) {
      for (int x = left; x <= right; ++x) {
        for (int i = last_in_cell_[y][x]; i != 0; i = entries_[i].previous_in_cell) {
          const Detection& kept = *entries_[i].detection;
          if (AreRivals(rivals_, kept.class_id, detection.class_id) &&
              IntersectionOverUnion(kept.box, box) > max_overlap_iou_)
            return true;
        }
      }
    }
    return false;
  }

  Rivals rivals_;
  float max_overlap_iou_;
  float reach_;  // In sides of the box.
  float width_ = 1;
  float height_ = 1;
  int last_in_cell_[kCells][kCells] = {};
  std::vector<Entry> entries_ = {{}};  // The first stands for none.
};

}  // namespace

float IntersectionOverUnion(const Box& a, const Box& b) {
  const float width = std::min(a.x_max, b.x_max) - std::max(a.x_min, b.x_min);
  const float height = std::min(a.y_max, b.y_max) - std::max(a.y_min, b.y_min);
  if (width <= 0 || height <= 0) return 0;
  return std::min(width * height / (AreaOf(a) + AreaOf(b) - width * height), 1.0f);
}

std::vector<Detection> SuppressOverlaps(std::span<const Detection> candidates,
                                        float max_overlap_iou, int64_t limit, Rivals rivals) {
  // A heap, since the limit is usually reached long before all are in order.
  std::vector<const Detection*> waiting;
  waiting.reserve(candidates.size());
  for (const Detection& candidate : candidates) waiting.push_back(&candidate);
  const auto is_weaker = [](const Detection* a, const Detection* b) {
    return a->score != b->score ? a->score < b->score : a > b;
  };
  std::ranges::make_heap(waiting, is_weaker);

  KeptBoxes boxes(candidates, max_overlap_iou, rivals);
  std::vector<Detection> kept;
  const int64_t ignored = std::max<int64_t>(std::ssize(waiting) - kMaxNmsCandidates, 0);
  for (; std::ssize(waiting) > ignored && std::ssize(kept) < limit; waiting.pop_back()) {
    std::ranges::pop_heap(waiting, is_weaker);
    const Detection& strongest = *waiting.back();
    if (boxes.Add(strongest)) kept.push_back(strongest);
  }
  return kept;
}

}  // namespace spotter
