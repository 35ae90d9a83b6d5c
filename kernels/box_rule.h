#pragma once

// How a row of a detector's head becomes a score and a box.

#include <cstdint>

namespace spotter {

enum class ScoreForm {
  kProbabilities,
  kLogits,         // The sigmoid is still to be applied, to the objectness too.
  kSoftmaxLogits,  // The softmax is, over the classes and one more column for "no object".
};

// What a row's numbers are relative to, in pixels of the canvas.
struct Anchor {
  float x = 0;
  float y = 0;
  float width = 1;
  float height = 1;
  float x_unit = 1;
  float y_unit = 1;
};

// For a row (a, b, c, d). The point (a, b) lies at the anchor's x + a * offset_gain * x_unit, and
// likewise for y.
enum class BoxForm {
  kCorners,           // The points (a, b) and (c, d).
  kCentreAndSize,     // Around the point (a, b), c times the anchor's width and d times its height.
  kCentreAndLogSize,  // Likewise, but exp(c * size_gain) times.
  // Between the points (-a, -b) and (c, d). With more than four columns, each is the mean of a
  // softmax over its bins.
  kDistances,
  kBounded,        // YOLOv5's: around the point (2a, 2b), (2c)^2 times the anchor's width.
  kBoundedLogits,  // Likewise, after a sigmoid.
  kTransform,      // The bounding-box transform of the anchor, whose x and y are its top left.
};

struct BoxRule {
  BoxForm form = BoxForm::kCorners;
  float offset_gain = 1;
  float size_gain = 1;
  // Each landmark is a point, followed by a score if this is 3.
  int64_t landmark_columns = 2;
};

}  // namespace spotter
