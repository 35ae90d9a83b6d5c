#pragma once

#include <utility>

#include "kernels/lines.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

// Reductions and softmax, in F32.
class Lines {
 public:
  static absl::Status Check(const LinesDesc& desc);
  static absl::StatusOr<Lines> Create(const Device& device, const LinesDesc& desc);

  // Queues the work.
  absl::Status Run(const Buffer& input, const Buffer& output) const;

 private:
  Lines(const LinesDesc& desc, Kernel kernel) : desc_(desc), kernel_(std::move(kernel)) {}

  LinesDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
