#pragma once

#include <utility>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/pooling.h"

namespace spotter::cpu {

class Pooling {
 public:
  static absl::StatusOr<Pooling> Create(const PoolingDesc& desc, Isa isa = BestIsa());

  absl::Status Run(Context& context, const void* input, void* output) const;

 private:
  Pooling(PoolingDesc desc, Isa isa) : desc_(std::move(desc)), isa_(isa) {}

  PoolingDesc desc_;
  Isa isa_;
};

}  // namespace spotter::cpu
