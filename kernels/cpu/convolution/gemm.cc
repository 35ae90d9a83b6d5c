// Float convolution as a matrix product, straight from the input.

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/product.h"

namespace spotter::cpu {
namespace {

class GemmFilter : public Filter {
 public:
  GemmFilter(const ConvolutionDesc& desc, const float* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa),
        packing_(FloatPacking(desc, isa)),
        product_(desc,
                 AsWords(std::span(weights, ElementCount(desc.weights.shape)), packing_).data(),
                 packing_, isa) {}

  std::optional<DataType> Needs(const TensorDesc& input) const override {
    const DataType type = packing_ == simd::Packing::kFloat ? DataType::kF32 : DataType::kBF16;
    const bool whole_words = input.pitch() % simd::ValuesPerWord(packing_) == 0;
    return input.type == type && whole_words ? std::nullopt : std::optional(type);
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const Patches patches(desc, desc.input.pitch() * SizeOf(desc.input.type), product_.tap_words());
    product_.Run(context, {patches, buffers.input, EpilogueFor(desc, buffers)});
  }

 private:
  simd::Packing packing_;
  PatchProduct product_;
};

}  // namespace

std::shared_ptr<const Filter> PackGemm(const ConvolutionDesc& desc, const float* weights,
                                       const void* bias, Isa isa) {
  return std::make_shared<GemmFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
