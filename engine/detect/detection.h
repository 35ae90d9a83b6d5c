#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/status.h>

#include "kernels/letterbox.h"

namespace spotter {

struct Box {
  float x_min = 0;
  float y_min = 0;
  float x_max = 0;
  float y_max = 0;
};

// A point of an object, such as an eye.
struct Landmark {
  float x = 0;
  float y = 0;
  std::optional<float> score;  // That it is visible, if the model says.
};

struct Detection {
  Box box;
  float score = 0;
  int class_id = 0;
  std::vector<Landmark> landmarks;  // In the model's order.
};

// Which boxes are kept.
struct Thresholds {
  // From 0 to 1.
  float min_score = 0.25f;
  // From 0 to 1. Of two boxes of one class that overlap by more, the weaker is dropped.
  float max_overlap_iou = 0.45f;
  // 1 or more.
  int64_t max_detections = 100;
};

// Overlapping tiles, in which small objects are not lost to resizing.
struct Tiling {
  // In pixels of the upright picture. By default, the model's input size.
  std::optional<int64_t> width;
  std::optional<int64_t> height;
  // The least share of a tile's side that its neighbour covers too.
  float overlap = 0.2f;
};

// What one request may change. A threshold that is not set is the model's.
struct DetectOptions {
  Thresholds Over(const Thresholds& defaults) const {
    return {min_score.value_or(defaults.min_score),
            max_overlap_iou.value_or(defaults.max_overlap_iou),
            max_detections.value_or(defaults.max_detections)};
  }

  std::optional<float> min_score;
  std::optional<float> max_overlap_iou;
  std::optional<int64_t> max_detections;
  // Report only these. Empty reports all.
  std::vector<std::string> labels;
  // These take the place of `min_score`, whether they are higher or lower.
  std::map<std::string, float> label_min_scores;
  // Boxes of different classes suppress each other too.
  bool class_blind_nms = false;
  // Look only at this part of the upright picture. It is clipped to the picture.
  std::optional<Rect> region;
  // Look at each tile, as well as at the whole picture or region.
  std::optional<Tiling> tiling;
  // If set, it is called before each tile. An error ends the request, and is its result.
  std::function<absl::Status()> check_wanted;
};

struct StageTimes {
  std::chrono::nanoseconds decode{};
  std::chrono::nanoseconds preprocess{};
  std::chrono::nanoseconds network{};
  std::chrono::nanoseconds postprocess{};
};

struct DetectResult {
  // Highest score first, in pixels of the upright picture. Boxes are clipped to it, or to the
  // region.
  std::vector<Detection> detections;
  int64_t width = 0;
  int64_t height = 0;
  StageTimes times;
};

}  // namespace spotter
