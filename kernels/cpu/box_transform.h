#pragma once

#include "kernels/box_transform.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"

namespace spotter::cpu {

class BoxTransform {
 public:
  static absl::StatusOr<BoxTransform> Create(const BoxTransformDesc& desc, Isa isa = BestIsa());

  absl::Status Run(Context& context, const void* boxes, const void* deltas, void* output) const;

 private:
  BoxTransform(BoxTransformDesc desc, Isa isa) : desc_(std::move(desc)), isa_(isa) {}

  BoxTransformDesc desc_;
  Isa isa_;
};

}  // namespace spotter::cpu
