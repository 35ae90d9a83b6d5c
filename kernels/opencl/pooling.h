#pragma once

#include <utility>

#include "kernels/opencl/kernel.h"
#include "kernels/pooling.h"

namespace spotter::opencl {

// F32, F16, or for the maximum QASYMM8.
class Pooling {
 public:
  static absl::Status Check(const PoolingDesc& desc);
  static absl::StatusOr<Pooling> Create(const Device& device, const PoolingDesc& desc);

  // Queues the work.
  absl::Status Run(const Buffer& input, const Buffer& output) const;

 private:
  Pooling(PoolingDesc desc, Kernel kernel) : desc_(std::move(desc)), kernel_(std::move(kernel)) {}

  PoolingDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
