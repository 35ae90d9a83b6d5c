#pragma once

#include <functional>
#include <string>

#include <absl/functional/function_ref.h>

#include "kernels/opencl/device.h"

namespace spotter::opencl {

// Finds the fastest of several ways to do one job, once for each device and driver.
class Tuner {
 public:
  // Queues the job once.
  using Trial = std::function<absl::Status()>;
  // An error here or in the trial rules that way out: a driver may refuse one, and run the others.
  using Way = absl::FunctionRef<absl::StatusOr<Trial>(size_t index)>;

  // `key` names the job and its `count` ways. Nothing else should be queued meanwhile.
  static absl::StatusOr<size_t> Fastest(const Device& device, const std::string& key, size_t count,
                                        Way way);
};

}  // namespace spotter::opencl
