#pragma once

#include <memory>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/resize.h"

namespace spotter::cpu {

class ResizePlan;

// Create does all that depends on the shapes. Run replays it on any buffers that do not overlap.
class Resize {
 public:
  static absl::StatusOr<Resize> Create(const ResizeDesc& desc, Isa isa = BestIsa());

  absl::Status Run(Context& context, const void* input, void* output) const;

 private:
  Resize(const ResizeDesc& desc, Isa isa);

  TensorDesc input_;  // Both as NHWC.
  TensorDesc output_;
  std::shared_ptr<const ResizePlan> plan_;
};

}  // namespace spotter::cpu
