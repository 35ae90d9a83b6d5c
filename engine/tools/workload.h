#pragma once

#include <memory>
#include <vector>

#include "engine/detect/detector.h"
#include "engine/device/session.h"

namespace spotter::tools {

// Errors name the file.
absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const DetectorOptions& model,
                                                     Target target = Target::kCpu);

// With the server's choice of device, and its cache.
absl::StatusOr<device::Session> OpenSession();

// What the model is measured at. `given`, unless empty, is the first input's shape. Otherwise open
// sizes are the server's for this model. If it would refuse the model, a batch is 1 and a picture
// 640x640.
absl::StatusOr<std::vector<TensorDesc>> FullInputs(const Network& network,
                                                   const DetectorOptions& model,
                                                   const Shape& given = {});

// Of all steps, and of those on integers.
struct Macs {
  explicit Macs(const Plan& plan);

  int64_t all = 0;
  int64_t int8 = 0;
};

}  // namespace spotter::tools
