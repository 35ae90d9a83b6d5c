#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/detect/detection.h"

namespace spotter {

float IntersectionOverUnion(const Box& a, const Box& b);

// Greedy non-maximum suppression within each class. Returns at most `limit`, highest score first;
// equal scores keep their order.
std::vector<Detection> SuppressOverlaps(std::span<const Detection> candidates,
                                        float max_overlap_iou, int64_t limit);

}  // namespace spotter
