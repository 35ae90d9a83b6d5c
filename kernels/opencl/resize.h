#pragma once

#include <utility>

#include "kernels/opencl/kernel.h"
#include "kernels/resize.h"

namespace spotter::opencl {

// Nearest and linear, in every type and layout.
class Resize {
 public:
  static absl::StatusOr<Resize> Create(const Device& device, const ResizeDesc& desc);

  // Queues the work. If the size does not change, `output` may be `input`.
  absl::Status Run(const Buffer& input, const Buffer& output) const;

 private:
  Resize(ResizeDesc desc, Kernel kernel) : desc_(std::move(desc)), kernel_(std::move(kernel)) {}

  ResizeDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
