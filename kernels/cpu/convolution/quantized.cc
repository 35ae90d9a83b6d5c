// QASYMM8 convolution as a matrix product. Weights lose their zero when they are packed. Inputs
// keep theirs, and the bias makes up for it: sum (x - zero) w = sum x w - zero * sum w.

#include <algorithm>
#include <vector>

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/product.h"

namespace spotter::cpu {
namespace {

using simd::Packing;
using simd::Word;

Packing ChoosePacking(const TensorDesc& weights, const uint8_t* codes, Isa isa) {
  if (!HasByteDot(isa)) return Packing::kPair;
  const auto [least, most] = std::ranges::minmax(std::span(codes, ElementCount(weights.shape)));
  const int32_t zero = weights.quantization.zero;
  return least - zero >= INT8_MIN && most - zero <= INT8_MAX ? Packing::kQuad : Packing::kPair;
}

// Each tap's channels are padded to whole words with zeros, which cancel whatever they meet.
std::vector<Word> WeightWords(const TensorDesc& weights, const uint8_t* codes, Packing packing) {
  const int64_t pitch = simd::WordsFor(weights.channels(), packing);
  std::vector<Word> words(weights.pixels() * pitch);
  simd::SelectRecode(BestIsa(),
                     packing)({codes, weights.channels(), weights.pixels(), weights.channels(),
                               weights.quantization.zero, words.data(), pitch});
  return words;
}

class QuantizedFilter : public Filter {
 public:
  QuantizedFilter(const ConvolutionDesc& desc, const uint8_t* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa),
        packing_(ChoosePacking(desc.weights, weights, isa)),
        recode_(simd::SelectRecode(isa, packing_)),
        product_(desc, WeightWords(desc.weights, weights, packing_).data(), packing_, isa),
        weight_sums_(desc.weights.shape[0] + simd::kMaxLanes) {
    const int64_t depth = ElementCount(desc.weights.shape) / desc.weights.shape[0];
    for (int64_t k = 0; k < desc.weights.shape[0]; ++k) {
      for (const uint8_t code : std::span(weights + k * depth, depth)) {
        weight_sums_[k] += code - desc.weights.quantization.zero;
      }
    }
  }

  int64_t WorkspaceBytes(const ConvolutionDesc& desc) const override {
    const int64_t copy = ReadsInPlace(desc) ? 0 : desc.input.pixels() * desc.groups;
    return int64_t{sizeof(Word)} * (std::ssize(weight_sums_) + (1 + copy) * product_.tap_words());
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const int64_t tap_words = product_.tap_words();
    auto* bias = static_cast<Word*>(buffers.workspace);
    Word* padding = bias + weight_sums_.size();
    Word* copy = padding + tap_words;

    // Where the input is copied anyway, it can lose its zero too.
    const int32_t taken =
        packing_ == Packing::kPair ? desc.input.quantization.zero : simd::kQuadInputZero;
    const int32_t zero = desc.input.quantization.zero - taken;
    simd::Epilogue epilogue = EpilogueFor(desc, buffers);
    // Unsigned, since only the whole sum is known to fit.
    for (size_t k = 0; k < weight_sums_.size(); ++k) {
      bias[k] = static_cast<const Word*>(epilogue.bias)[k] - Word(zero) * Word(weight_sums_[k]);
    }
    epilogue.bias = bias;
    std::fill_n(padding, tap_words, 0x01010101U * static_cast<uint8_t>(zero));

    InputWords input = {copy, desc.groups * tap_words, tap_words, padding};
    if (ReadsInPlace(desc)) {
      input.data = static_cast<const Word*>(buffers.input);
      input.pitch = desc.input.pitch() / 4;
    } else {
      context.ParallelRanges(desc.input.pixels(), desc.input.channels(),
                             [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
                               Recode(desc, buffers.input, taken, begin, end, copy);
                             });
    }
    product_.Run(context, desc, input, epilogue);
  }

 private:
  bool ReadsInPlace(const ConvolutionDesc& desc) const {
    return packing_ == Packing::kQuad && simd::kQuadInputZero == 0 &&
           desc.weights.channels() % 4 == 0 && desc.input.pitch() % 4 == 0;
  }

  void Recode(const ConvolutionDesc& desc, const void* codes, int32_t zero, int64_t begin,
              int64_t end, Word* words) const {
    const int64_t channels = desc.weights.channels();
    const int64_t pitch = desc.input.pitch();
    const int64_t tap_words = product_.tap_words();
    for (int64_t group = 0; group < desc.groups; ++group) {
      recode_({static_cast<const uint8_t*>(codes) + begin * pitch + group * channels, pitch,
               end - begin, channels, zero, words + (begin * desc.groups + group) * tap_words,
               desc.groups * tap_words});
    }
  }

  Packing packing_;
  simd::RecodeFn recode_;
  PatchProduct product_;
  std::vector<int32_t> weight_sums_;  // Padded as the bias is.
};

}  // namespace

std::shared_ptr<const Filter> PackQuantized(const ConvolutionDesc& desc, const uint8_t* weights,
                                            const void* bias, Isa isa) {
  return std::make_shared<QuantizedFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
