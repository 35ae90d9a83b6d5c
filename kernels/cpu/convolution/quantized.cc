// QASYMM8 convolution as a matrix product. Weights lose their zero when they are packed. Inputs
// may keep theirs, and the bias makes up for it: sum (x - zero) w = sum x w - zero * sum w.

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/product.h"

namespace spotter::cpu {
namespace {

using simd::Packing;
using simd::Word;

std::vector<int16_t> LessTheirZero(const ConvolutionDesc& desc, const uint8_t* codes) {
  std::vector<int16_t> values(ElementCount(desc.weights.shape));
  const int64_t depth = std::ssize(values) / desc.weights.shape[0];
  for (int64_t k = 0, i = 0; k < desc.weights.shape[0]; ++k) {
    const int32_t zero = desc.QuantizationOf(k).zero;
    for (; i < (k + 1) * depth; ++i) values[i] = static_cast<int16_t>(codes[i] - zero);
  }
  return values;
}

Packing ChoosePacking(const std::vector<int16_t>& values, Isa isa) {
  // Unlike std::ranges::minmax, this has no branch to mispredict.
  int16_t least = 0;
  int16_t most = 0;
  for (const int16_t value : values) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  return HasByteDot(isa) && least >= INT8_MIN && most <= INT8_MAX ? Packing::kQuad : Packing::kPair;
}

// Each tap's channels are padded to whole words with zeros, which cancel whatever they meet.
template <typename Value>
std::vector<Word> WeightWordsOf(const TensorDesc& weights, const int16_t* values) {
  constexpr int64_t kPerWord = sizeof(Word) / sizeof(Value);
  const int64_t channels = weights.channels();
  const int64_t pitch = CeilDiv(channels, kPerWord);
  std::vector<Word> words(weights.pixels() * pitch);
  std::vector<Value> tap(channels);
  for (int64_t word = 0; word < std::ssize(words); word += pitch, values += channels) {
    std::copy_n(values, channels, tap.begin());
    std::memcpy(&words[word], tap.data(), channels * sizeof(Value));
  }
  return words;
}

std::vector<Word> WeightWords(const TensorDesc& weights, const int16_t* values, Packing packing) {
  return packing == Packing::kQuad ? WeightWordsOf<int8_t>(weights, values)
                                   : WeightWordsOf<int16_t>(weights, values);
}

// Each filter's sum of weights over any rectangle of taps, from a summed-area table. Sums are
// unsigned and may wrap, since only a convolution's whole sum is known to fit.
class WeightSums {
 public:
  WeightSums(const TensorDesc& weights, const int16_t* values)
      : filters_(weights.shape[0]),
        columns_(weights.width() + 1),
        table_((weights.height() + 1) * columns_ * filters_) {
    const int64_t channels = weights.channels();
    for (int64_t k = 0; k < filters_; ++k) {
      for (int64_t i = 1; i <= weights.height(); ++i) {
        Word row = 0;
        for (int64_t j = 1; j < columns_; ++j) {
          for (int64_t c = 0; c < channels; ++c) row += *values++;
          table_[At(i, j) + k] = table_[At(i - 1, j) + k] + row;
        }
      }
    }
  }

  Word Of(int64_t k, const Patches::Region& region) const {
    const auto left_of = [&](int64_t j) {
      return table_[At(region.y.first_tap + region.y.taps, j) + k] -
             table_[At(region.y.first_tap, j) + k];
    };
    return left_of(region.x.first_tap + region.x.taps) - left_of(region.x.first_tap);
  }

 private:
  int64_t At(int64_t i, int64_t j) const { return (i * columns_ + j) * filters_; }

  int64_t filters_;
  int64_t columns_;
  std::vector<Word> table_;
};

class QuantizedFilter : public Filter {
 public:
  QuantizedFilter(const ConvolutionDesc& desc, const std::vector<int16_t>& weights,
                  const void* bias, Isa isa)
      : Filter(desc, bias, isa),
        packing_(ChoosePacking(weights, isa)),
        recode_(simd::SelectRecode(isa, packing_)),
        product_(desc, WeightWords(desc.weights, weights.data(), packing_).data(), packing_, isa),
        weight_sums_(desc.weights, weights.data()),
        sum_bias_(desc.weights.shape[0] + simd::kMaxLanes) {
    if (desc.bias.type == DataType::kS32) std::memcpy(sum_bias_.data(), bias, ByteSize(desc.bias));
  }

  int64_t WorkspaceBytes(const ConvolutionDesc& desc) const override {
    if (ReadsInPlace(desc)) return 0;
    return desc.input.pixels() * desc.groups * product_.tap_words() * simd::kWordBytes;
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    // Pairs have room to lose their zero in the copy.
    const int32_t taken =
        packing_ == Packing::kPair ? desc.input.quantization.zero : simd::kQuadInputZero;
    const bool in_place = ReadsInPlace(desc);
    if (!in_place) {
      context.ParallelRanges(desc.input.pixels(), desc.input.channels(),
                             [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
                               Recode(desc, buffers, taken, begin, end);
                             });
    }
    const Patches patches(
        desc, in_place ? desc.input.pitch() : desc.groups * product_.tap_words() * simd::kWordBytes,
        product_.tap_words());

    simd::Epilogue epilogue = EpilogueFor(desc, buffers);
    const Word zero = desc.input.quantization.zero - taken;
    const int64_t filters = desc.weights.shape[0];
    std::vector<float> multipliers(filters + simd::kMaxLanes);
    const float output_scale = desc.Requantizes() ? desc.output.quantization.scale : 1;
    for (int64_t k = 0; k < filters; ++k)
      multipliers[k] = desc.input.quantization.scale * desc.QuantizationOf(k).scale / output_scale;
    epilogue.multipliers = multipliers.data();
    if (desc.Requantizes() && desc.rounding == Rounding::kFixedPoint)
      epilogue.fixed_point = ToFixedPoint(multipliers[0]);

    std::vector<Word> biases;
    if (zero != 0) {
      biases.resize(patches.regions().size() * filters + simd::kMaxLanes);
      Word* to = biases.data();
      for (const Patches::Region& region : patches.regions()) {
        for (int64_t k = 0; k < filters; ++k)
          *to++ = sum_bias_[k] - zero * weight_sums_.Of(k, region);
      }
    }
    epilogue.sum_bias = reinterpret_cast<const int32_t*>((zero != 0 ? biases : sum_bias_).data());
    product_.Run(context, {patches, in_place ? buffers.input : buffers.workspace, epilogue,
                           zero != 0 ? filters : 0});
  }

 private:
  bool ReadsInPlace(const ConvolutionDesc& desc) const {
    return packing_ == Packing::kQuad && simd::kQuadInputZero == 0 &&
           desc.weights.channels() % 4 == 0 && desc.input.pitch() % 4 == 0;
  }

  void Recode(const ConvolutionDesc& desc, const Buffers& buffers, int32_t zero, int64_t begin,
              int64_t end) const {
    const int64_t channels = desc.weights.channels();
    const int64_t pitch = desc.input.pitch();
    const int64_t words = product_.tap_words();
    for (int64_t group = 0; group < desc.groups; ++group) {
      recode_({static_cast<const uint8_t*>(buffers.input) + begin * pitch + group * channels, pitch,
               end - begin, channels, zero,
               static_cast<Word*>(buffers.workspace) + (begin * desc.groups + group) * words,
               desc.groups * words});
    }
  }

  Packing packing_;
  simd::RecodeFn recode_;
  PatchProduct product_;
  WeightSums weight_sums_;
  std::vector<Word> sum_bias_;
};

}  // namespace

std::shared_ptr<const Filter> PackQuantized(const ConvolutionDesc& desc, const uint8_t* weights,
                                            const void* bias, Isa isa) {
  return std::make_shared<QuantizedFilter>(desc, LessTheirZero(desc, weights), bias, isa);
}

}  // namespace spotter::cpu
