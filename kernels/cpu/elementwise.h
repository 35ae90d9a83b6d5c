#pragma once

#include <atomic>
#include <vector>

#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/elementwise.h"

namespace spotter::cpu {

class Elementwise {
 public:
  // One level of the loop nest, with each operand's stride.
  struct Loop {
    int64_t count = 1;
    int64_t a = 0;
    int64_t b = 0;
    int64_t output = 0;
  };

  // The two innermost loops, which one call of a kernel covers.
  struct Sheet {
    Loop rows;
    Loop columns;
    const void* a;
    const void* b;
    void* output;
    std::atomic<bool>* divided_by_zero;
  };
  using Kernel = void (*)(const ElementwiseDesc& desc, const Sheet& sheet);

  static absl::StatusOr<Elementwise> Create(const ElementwiseDesc& desc, Isa isa = BestIsa());

  // `b` is not read by an operation of one operand.
  absl::Status Run(Context& context, const void* a, const void* b, void* output) const;

 private:
  Elementwise(const ElementwiseDesc& desc, Isa isa);
  void LookUp(const Sheet& sheet) const;

  ElementwiseDesc desc_;
  std::vector<Loop> loops_;  // Innermost first; two or more.
  Kernel kernel_;
  // If set, it stands in for the kernel: a function from codes to codes has only 256 cases.
  void (*look_up_)(const uint8_t* table, uint8_t* codes, int64_t count) = nullptr;
  std::vector<uint8_t> table_;
};

}  // namespace spotter::cpu
