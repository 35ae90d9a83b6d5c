#pragma once

#include <cstdint>
#include <vector>

#include "engine/detect/detection.h"

namespace spotter {

float IntersectionOverUnion(const Box& a, const Box& b);

// Greedy non-maximum suppression within each class. Leaves at most `limit`, highest score first;
// equal scores keep their order.
void SuppressOverlaps(std::vector<Detection>& detections, float max_overlap_iou, int64_t limit);

}  // namespace spotter
