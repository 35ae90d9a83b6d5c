#pragma once

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/lines.h"

namespace spotter::cpu {

class Lines {
 public:
  // Works on one index of the outer axis after the other, from `begin` to `end`.
  using Kernel = void (*)(LinesDesc desc, const void* input, void* output, int64_t begin,
                          int64_t end);

  static absl::StatusOr<Lines> Create(const LinesDesc& desc, Isa isa = BestIsa());

  absl::Status Run(Context& context, const void* input, void* output) const;

 private:
  Lines(const LinesDesc& desc, Kernel kernel) : desc_(desc), kernel_(kernel) {}

  LinesDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::cpu
