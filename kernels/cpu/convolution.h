#pragma once

#include <memory>
#include <optional>

#include "kernels/convolution.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/isa.h"

namespace spotter::cpu {

// Weights and bias, packed for one instruction set. It serves inputs of any size.
class Filter;

// Reads the description's weights, bias, groups, stride and dilation. It keeps neither pointer.
absl::StatusOr<std::shared_ptr<const Filter>> PackFilter(const ConvolutionDesc& desc,
                                                         const void* weights, const void* bias,
                                                         Isa isa = BestIsa());

// F32, BF16 and QASYMM8 run in NHWC. Other tensors are converted on the way in and out.
class Convolution {
 public:
  static absl::StatusOr<Convolution> Create(const ConvolutionDesc& desc,
                                            std::shared_ptr<const Filter> filter);
  // For weights that are used with one input size only.
  static absl::StatusOr<Convolution> Create(const ConvolutionDesc& desc, const void* weights,
                                            const void* bias, Isa isa = BestIsa());

  // The output must not overlap the input or the residual.
  absl::Status Run(Context& context, const void* input, void* output,
                   const void* residual = nullptr) const;

 private:
  // A tensor's stand-in in the context's staging memory, and the copy to or from it.
  struct Staged {
    int64_t offset;
    Elementwise copy;
  };
  enum class Direction { kIn, kOut };

  Convolution(ConvolutionDesc desc, std::shared_ptr<const Filter> filter);
  // Gives `tensor` the filter's type and layout, if it has not.
  absl::Status Stage(TensorDesc& tensor, Direction direction, std::optional<Staged>& staged);

  ConvolutionDesc desc_;
  std::shared_ptr<const Filter> filter_;
  std::optional<Staged> input_;
  std::optional<Staged> residual_;
  std::optional<Staged> output_;
  int64_t staged_bytes_ = 0;
};

}  // namespace spotter::cpu
