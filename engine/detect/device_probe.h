#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include <absl/functional/function_ref.h>

#include "engine/detect/detection.h"
#include "engine/image/picture.h"

namespace spotter {

// A short trial of a model on a device, against the CPU.
struct DeviceProbe {
  // The candidates of the probe's picture, from that score on.
  using Finder = absl::FunctionRef<absl::StatusOr<std::vector<Detection>>(float min_score)>;

  // A made-up camera frame of shapes and gradients, in `memory`.
  static RawPicture Picture(std::vector<uint8_t>& memory);

  // Fails if the device does, or if its candidates are unlike the CPU's.
  static absl::StatusOr<DeviceProbe> Run(Finder on_cpu, Finder on_device, float usual_min_score);

  // For a frame.
  std::chrono::nanoseconds cpu_time;
  std::chrono::nanoseconds device_time;
};

}  // namespace spotter
