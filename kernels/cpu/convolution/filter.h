#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/convolution.h"
#include "kernels/cpu/context.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/simd/epilogue.h"
#include "kernels/cpu/simd/gemm.h"

namespace spotter::cpu {

// One convolution algorithm with its packed weights.
class Filter {
 public:
  struct Buffers {
    const void* input;
    const void* residual;
    void* output;
    void* workspace;
  };

  virtual ~Filter() = default;

  Isa isa() const { return isa_; }
  // Whether it was packed from weights like those of `desc`, for the same algorithm.
  bool Fits(const ConvolutionDesc& desc) const;

  // The type in which it needs this input, which must then also have no gaps. Empty if it can read
  // it as it is.
  virtual std::optional<DataType> Needs(const TensorDesc& input) const;

  // In both, the tensors of `desc` are NHWC, and not F16.
  virtual int64_t WorkspaceBytes(const ConvolutionDesc& /*desc*/) const { return 0; }
  virtual void Convolve(Context& context, const ConvolutionDesc& desc,
                        const Buffers& buffers) const = 0;

 protected:
  Filter(const ConvolutionDesc& desc, const void* bias, Isa isa);

  const float* bias() const { return bias_.data<float>(); }
  // It points into `desc`.
  simd::Epilogue EpilogueFor(const ConvolutionDesc& desc, const Buffers& buffers) const;

 private:
  ConvolutionDesc packed_for_;
  Isa isa_;
  Buffer bias_;  // Zeros, but for a float bias.
};

// For a float filter's matrix product.
simd::Packing FloatPacking(const ConvolutionDesc& desc, Isa isa);
// The values as the words of that packing.
std::vector<simd::Word> AsWords(std::span<const float> values, simd::Packing packing);

// `weights` is [K, kh, kw, C / groups].
std::shared_ptr<const Filter> PackQuantized(const ConvolutionDesc& desc, const uint8_t* weights,
                                            const void* bias, Isa isa);
std::shared_ptr<const Filter> PackGemm(const ConvolutionDesc& desc, const float* weights,
                                       const void* bias, Isa isa);
std::shared_ptr<const Filter> PackWinograd(const ConvolutionDesc& desc, const float* weights,
                                           const void* bias, Isa isa);
std::shared_ptr<const Filter> PackDepthwise(const ConvolutionDesc& desc, const float* weights,
                                            const void* bias, Isa isa);

}  // namespace spotter::cpu
