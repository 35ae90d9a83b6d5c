// Float convolution as a matrix product, straight from the input.

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/product.h"

namespace spotter::cpu {
namespace {

class GemmFilter : public Filter {
 public:
  GemmFilter(const ConvolutionDesc& desc, const float* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa), product_(desc, weights, simd::Packing::kFloat, isa) {}

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const Patches patches(desc, desc.input.pitch(), product_.tap_words());
    product_.Run(context, {patches, buffers.input, EpilogueFor(desc, buffers)});
  }

 private:
  PatchProduct product_;
};

}  // namespace

std::shared_ptr<const Filter> PackGemm(const ConvolutionDesc& desc, const float* weights,
                                       const void* bias, Isa isa) {
  return std::make_shared<GemmFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
