#pragma once

#include <memory>
#include <vector>

#include "engine/detect/detector.h"
#include "engine/runtime/network.h"

namespace spotter::tools {

// Errors name the file.
absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const DetectorOptions& model);

// What the model is measured at. `given`, unless empty, is the first input's shape. Otherwise an
// open batch is 1, and the open sides of a picture are the server's for this model, or 640 if it
// would refuse the model.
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
