#pragma once

#include "kernels/convolution.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/convolution/panels.h"
#include "kernels/cpu/convolution/patches.h"
#include "kernels/cpu/simd/epilogue.h"
#include "kernels/cpu/simd/gemm.h"

namespace spotter::cpu {

// Runs `job` for the output's channels from `first_channel` on, leaving its sums to the epilogue.
void MultiplyThenFinish(const simd::GemmKernel& kernel, simd::GemmJob job,
                        const simd::Epilogue& epilogue, int64_t first_channel);

// Convolution as a matrix product: each output pixel's patch times the filters.
class PatchProduct {
 public:
  struct Job {
    const Patches& patches;
    const void* input;
    const simd::Epilogue& epilogue;
    int64_t bias_pitch = 0;  // Not 0 if each region has a sum_bias of its own.
  };

  // `weights` is [K, kh, kw, tap_words()].
  PatchProduct(const ConvolutionDesc& desc, const void* weights, simd::Packing packing, Isa isa);

  // For one group's channels of one pixel.
  int64_t tap_words() const { return tap_words_; }

  void Run(Context& context, const Job& job) const;

 private:
  int64_t depth() const { return taps_ * tap_words_; }
  void RunTask(const Job& job, const ProductTasks::Task& task, int64_t group) const;

  simd::GemmKernel kernel_;
  int64_t groups_;
  int64_t taps_;
  int64_t tap_words_;
  int64_t columns_;     // Per group.
  int64_t group_size_;  // Words of one group's panels.
  Buffer panels_;
};

}  // namespace spotter::cpu
