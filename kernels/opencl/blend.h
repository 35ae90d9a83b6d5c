#pragma once

#include <utility>

#include "kernels/blend.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

class Blend {
 public:
  static absl::StatusOr<Blend> Create(const Device& device, const BlendDesc& desc);

  // Queues the work.
  absl::Status Run(const Buffer& input, const Buffer& output) const;

 private:
  Blend(TensorDesc input, TensorDesc output, Kernel kernel)
      : input_(std::move(input)), output_(std::move(output)), kernel_(std::move(kernel)) {}

  TensorDesc input_;
  TensorDesc output_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
