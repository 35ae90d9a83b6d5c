#pragma once

#include <utility>

#include "kernels/opencl/resize.h"
#include "kernels/upsample.h"

namespace spotter::opencl {

class Upsample {
 public:
  static absl::StatusOr<Upsample> Create(const Device& device, const UpsampleDesc& desc);

  // Queues the work.
  absl::Status Run(const Buffer& input, const Buffer& output) const {
    return resize_.Run(input, output);
  }

 private:
  explicit Upsample(Resize resize) : resize_(std::move(resize)) {}

  Resize resize_;
};

}  // namespace spotter::opencl
