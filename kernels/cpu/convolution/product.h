#pragma once

#include "kernels/convolution.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/convolution/panels.h"
#include "kernels/cpu/convolution/patches.h"
#include "kernels/cpu/simd/epilogue.h"
#include "kernels/cpu/simd/gemm.h"

namespace spotter::cpu {

// Convolution as a matrix product: each output pixel's patch times the filters.
class PatchProduct {
 public:
  // `weights` is [K, kh, kw, tap_words()].
  PatchProduct(const ConvolutionDesc& desc, const void* weights, simd::Packing packing, Isa isa);

  // For one group's channels of one pixel.
  int64_t tap_words() const { return tap_words_; }

  void Run(Context& context, const ConvolutionDesc& desc, const InputWords& input,
           const simd::Epilogue& epilogue) const;

 private:
  int64_t depth() const { return taps_ * tap_words_; }
  void RunTask(const ConvolutionDesc& desc, InputWords input, const simd::Epilogue& epilogue,
               const ProductTasks::Task& task, int64_t group, Buffer& scratch) const;

  simd::GemmKernel kernel_;
  simd::FinishFn finish_;
  int64_t taps_;
  int64_t tap_words_;
  int64_t columns_;     // Per group.
  int64_t group_size_;  // Words of one group's panels.
  Buffer panels_;
};

}  // namespace spotter::cpu
