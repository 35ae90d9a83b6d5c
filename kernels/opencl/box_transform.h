#pragma once

#include <utility>

#include "kernels/box_transform.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

class BoxTransform {
 public:
  static absl::StatusOr<BoxTransform> Create(const Device& device, BoxTransformDesc desc);

  // Queues the work. With a float type, `output` may be `deltas`.
  absl::Status Run(const Buffer& boxes, const Buffer& deltas, const Buffer& output) const;

 private:
  BoxTransform(BoxTransformDesc desc, Kernel kernel)
      : desc_(std::move(desc)), kernel_(std::move(kernel)) {}

  BoxTransformDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
