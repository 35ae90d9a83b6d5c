#pragma once

// The inside of a Detector. Only its own files include this.

#include <memory>
#include <vector>

#include "engine/detect/class_filter.h"
#include "engine/detect/detector.h"
#include "engine/detect/device_pipeline.h"
#include "engine/detect/recognition.h"
#include "engine/image/picture_reader.h"

namespace spotter {

class Stopwatch {
 public:
  // The time since the last lap.
  std::chrono::nanoseconds Lap() {
    const auto previous = std::exchange(last_, std::chrono::steady_clock::now());
    return last_ - previous;
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

struct Detector::Workspace::State {
  cpu::Context context;
  Pause pause;
  PictureReader reader;
  Runner::Memory memory;
  std::vector<Detection> candidates;
};

struct Detector::Model {
  // One window of the picture that the workspace has decoded.
  struct Look {
    Rect window;
    Placement placement;
    float min_score;
  };

  static absl::StatusOr<std::unique_ptr<Model>> Load(Description description,
                                                     const DetectorOptions& options);

  absl::Status WriteCanvas(const Rect& window, const Placement& placement,
                           Workspace::State& state) const;
  // These leave the state its candidates, in canvas pixels, and add to `times`.
  absl::Status FindOnCpu(const Look& look, Workspace::State& state, StageTimes& times) const;
  absl::Status FindOnDevice(const Look& look, DevicePipeline::Purpose purpose,
                            Workspace::State& state, StageTimes& times) const;

  // Sets `pipeline` if the options and a probe are for it, and says why in `info`.
  absl::Status ChooseDevice(const Description& description, const DetectorOptions& options);
  absl::Status TryDevice(const Description& description, const DetectorOptions& options);

  std::unique_ptr<Network> network;
  Runner runner;
  Preprocessing preprocessing;
  Head head;
  bool exact;
  ClassIds class_ids;
  ModelInfo info;
  std::unique_ptr<DevicePipeline> pipeline;  // Null if it runs on the CPU alone.
};

}  // namespace spotter
