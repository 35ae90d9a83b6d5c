#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/detect/detection.h"

namespace spotter {

// The time of NMS can grow as the square of its boxes, so it looks at only this many, the
// strongest.
inline constexpr int64_t kMaxNmsCandidates = 30'000;

// Which boxes may stand for the same object.
enum class Rivals { kSameClass, kAnyClass };

inline bool AreRivals(Rivals rivals, int class_id, int other_class_id) {
  return class_id == other_class_id || rivals == Rivals::kAnyClass;
}

inline float AreaOf(const Box& box) { return (box.x_max - box.x_min) * (box.y_max - box.y_min); }

float IntersectionOverUnion(const Box& a, const Box& b);

// Greedy non-maximum suppression. Returns at most `limit`, highest score first; equal scores keep
// their order.
std::vector<Detection> SuppressOverlaps(std::span<const Detection> candidates,
                                        float max_overlap_iou, int64_t limit,
                                        Rivals rivals = Rivals::kSameClass);

}  // namespace spotter
