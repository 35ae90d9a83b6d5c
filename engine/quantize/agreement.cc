#include "engine/quantize/agreement.h"

#include <algorithm>
#include <cmath>

#include "engine/detect/nms.h"

namespace spotter::quantize {
namespace {

constexpr Thresholds kObjects;

// 1, less the mean distance between their landmarks in units of the box's size.
float LandmarkLikeness(const Detection& object, const Detection& other) {
  const size_t count = std::min(object.landmarks.size(), other.landmarks.size());
  if (count == 0) return 1;
  float distance = 0;
  for (size_t i = 0; i < count; ++i) {
    distance += std::hypot(object.landmarks[i].x - other.landmarks[i].x,
                           object.landmarks[i].y - other.landmarks[i].y);
  }
  const Box& box = object.box;
  return 1 - distance / count / std::max(box.x_max - box.x_min, box.y_max - box.y_min);
}

}  // namespace

DetectOptions Sighting::Request() {
  return {.min_score = 0.05f, .max_overlap_iou = 1, .max_detections = 2000};
}

Sighting::Sighting(std::vector<Detection> candidates)
    : candidates_(std::move(candidates)),
      objects_(SuppressOverlaps(candidates_, kObjects.max_overlap_iou, kObjects.max_detections)) {
  std::erase_if(objects_, [](const Detection& found) { return found.score < kObjects.min_score; });
}

float Sighting::Likeness(const Detection& object) const {
  float best = 0;
  for (const Detection& other : candidates_) {
    if (other.class_id != object.class_id) continue;
    const auto [weaker, stronger] = std::minmax(other.score, object.score);
    best = std::max(best, IntersectionOverUnion(other.box, object.box) * weaker / stronger *
                              LandmarkLikeness(object, other));
  }
  return best;
}

void Agreement::Add(const Sighting& before, const Sighting& after) {
  objects_before_ += std::ssize(before.objects());
  objects_after_ += std::ssize(after.objects());
  Seek(before, after);
  Seek(after, before);
}

void Agreement::Seek(const Sighting& from, const Sighting& in) {
  for (const Detection& object : from.objects()) {
    likeness_ += object.score * in.Likeness(object);
    weight_ += object.score;
  }
}

}  // namespace spotter::quantize
