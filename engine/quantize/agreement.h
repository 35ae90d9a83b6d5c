#pragma once

#include <vector>

#include "engine/detect/detection.h"

namespace spotter::quantize {

// What a model sees in one picture.
class Sighting {
 public:
  // The request whose detections the constructor takes.
  static DetectOptions Request();

  explicit Sighting(std::vector<Detection> candidates);

  // Those that pass the usual thresholds.
  const std::vector<Detection>& objects() const { return objects_; }

  // From 0 to 1, for the box of that class that is most like `object`: their overlap, times the
  // ratio of their scores, and less if their landmarks differ. Boxes that NMS drops count too,
  // since which of two near twins survives is chance.
  float Likeness(const Detection& object) const;

 private:
  std::vector<Detection> candidates_;
  std::vector<Detection> objects_;
};

// How alike two models are: the mean Likeness of each one's objects in the other's sighting,
// weighted by score. It needs no annotations, and falls for lost, moved and invented objects alike.
class Agreement {
 public:
  void Add(const Sighting& before, const Sighting& after);

  // From 0 to 1.
  double value() const { return weight_ > 0 ? likeness_ / weight_ : 1; }
  int64_t objects_before() const { return objects_before_; }
  int64_t objects_after() const { return objects_after_; }

 private:
  void Seek(const Sighting& from, const Sighting& in);

  double likeness_ = 0;
  double weight_ = 0;
  int64_t objects_before_ = 0;
  int64_t objects_after_ = 0;
};

}  // namespace spotter::quantize
