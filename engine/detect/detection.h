#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace spotter {

struct Box {
  float x_min = 0;
  float y_min = 0;
  float x_max = 0;
  float y_max = 0;
};

struct Detection {
  Box box;
  float score = 0;
  int class_id = 0;
};

// What one request may change.
struct DetectOptions {
  // From 0 to 1.
  float min_score = 0.25f;
  // From 0 to 1. Of two boxes of one class that overlap by more, the weaker is dropped.
  float max_overlap_iou = 0.45f;
  // 1 or more.
  int64_t max_detections = 100;
  // Report only these. Empty reports all.
  std::vector<std::string> labels;
};

struct StageTimes {
  std::chrono::nanoseconds decode{};
  std::chrono::nanoseconds preprocess{};
  std::chrono::nanoseconds network{};
  std::chrono::nanoseconds postprocess{};
};

struct DetectResult {
  // Highest score first, in pixels of the upright picture and clipped to it.
  std::vector<Detection> detections;
  int64_t width = 0;
  int64_t height = 0;
  StageTimes times;
};

}  // namespace spotter
