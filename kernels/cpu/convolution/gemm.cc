// Float convolution as a matrix product, straight from the input.

#include <vector>

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/product.h"

namespace spotter::cpu {
namespace {

class GemmFilter : public Filter {
 public:
  GemmFilter(const ConvolutionDesc& desc, const float* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa),
        product_(desc, weights, simd::Packing::kFloat, isa),
        zeros_(product_.tap_words()) {}

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const InputWords input = {static_cast<const simd::Word*>(buffers.input), desc.input.pitch(),
                              product_.tap_words(), zeros_.data()};
    product_.Run(context, desc, input, EpilogueFor(desc, buffers));
  }

 private:
  PatchProduct product_;
  std::vector<simd::Word> zeros_;
};

}  // namespace

std::shared_ptr<const Filter> PackGemm(const ConvolutionDesc& desc, const float* weights,
                                       const void* bias, Isa isa) {
  return std::make_shared<GemmFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
