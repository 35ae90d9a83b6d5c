#pragma once

#include <utility>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/instance_norm.h"

namespace spotter::cpu {

class InstanceNorm {
 public:
  static absl::StatusOr<InstanceNorm> Create(const InstanceNormDesc& desc, Isa isa = BestIsa());

  // To work in place, pass one address twice. gamma and beta are read if per_channel is set.
  absl::Status Run(Context& context, const void* input, void* output, const float* gamma = nullptr,
                   const float* beta = nullptr) const;

 private:
  InstanceNorm(InstanceNormDesc desc, Isa isa) : desc_(std::move(desc)), isa_(isa) {}

  InstanceNormDesc desc_;
  Isa isa_;
};

}  // namespace spotter::cpu
