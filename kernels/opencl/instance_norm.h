#pragma once

#include <utility>

#include "kernels/instance_norm.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

class InstanceNorm {
 public:
  static absl::StatusOr<InstanceNorm> Create(const Device& device, const InstanceNormDesc& desc);

  // Queues the work. It is done in place if `output` is `input`, or is neither described nor given.
  // `gamma` and `beta` hold C floats each, for per_channel only.
  absl::Status Run(const Buffer& input, const Buffer& output = {}, const Buffer& gamma = {},
                   const Buffer& beta = {}) const;

 private:
  InstanceNorm(InstanceNormDesc desc, Kernel measure, Kernel normalize, Buffer partial)
      : desc_(std::move(desc)),
        measure_(std::move(measure)),
        normalize_(std::move(normalize)),
        partial_(std::move(partial)) {}

  InstanceNormDesc desc_;
  Kernel measure_;
  Kernel normalize_;
  Buffer partial_;  // The moments of each chunk of each plane of each frame.
};

}  // namespace spotter::opencl
