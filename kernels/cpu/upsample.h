#pragma once

#include <optional>
#include <utility>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/resize.h"
#include "kernels/upsample.h"

namespace spotter::cpu {

class Upsample {
 public:
  static absl::StatusOr<Upsample> Create(const UpsampleDesc& desc, Isa isa = BestIsa());

  absl::Status Run(Context& context, const float* input, float* output) const;

 private:
  Upsample(UpsampleDesc desc, Isa isa) : desc_(std::move(desc)), isa_(isa) {}

  UpsampleDesc desc_;
  Isa isa_;
  std::optional<Resize> bilinear_;
};

}  // namespace spotter::cpu
