#include "kernels/cpu/convolution/filter.h"

#include <algorithm>
#include <cstring>

#include "kernels/half.h"

namespace spotter::cpu {
namespace {

std::optional<simd::Destination> DestinationFor(const ConvolutionDesc& desc, Isa isa,
                                                const Filter::Buffers& buffers, const float* bias) {
  const DataType type = desc.output.type;
  const bool stores = type == DataType::kF32 || (type == DataType::kBF16 && isa == Isa::kAvx512);
  const bool adds = desc.residual_order != Residual::kNone;
  if (!stores || IsQuantized(desc.input.type) ||
      !simd::Destination::Applies(desc.activation.kind) || (adds && desc.residual.type != type)) {
    return std::nullopt;
  }
  return simd::Destination{
      .output = static_cast<std::byte*>(buffers.output),
      .pitch = desc.output.pitch() * SizeOf(type),
      .type = type,
      .bias = bias,
      .activation = desc.activation,
      .residual_order = desc.residual_order,
      .residual = adds ? static_cast<const std::byte*>(buffers.residual) : nullptr,
      .residual_pitch = adds ? desc.residual.pitch() * SizeOf(type) : 0};
}

}  // namespace

simd::Packing FloatPacking(const ConvolutionDesc& desc, Isa isa) {
  return desc.may_round_operands && desc.weights.channels() % 2 == 0 && HasBfloatDot(isa)
             ? simd::Packing::kBfloats
             : simd::Packing::kFloat;
}

std::vector<simd::Word> AsWords(std::span<const float> values, simd::Packing packing) {
  std::vector<simd::Word> words(simd::WordsFor(std::ssize(values), packing));
  const auto bits = [&](size_t i) -> simd::Word {
    return std::bit_cast<uint16_t>(Bfloat(values[i]));
  };
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = packing == simd::Packing::kFloat ? std::bit_cast<simd::Word>(values[i])
                                                : bits(2 * i) | bits(2 * i + 1) << 16;
  }
  return words;
}

Filter::Filter(const ConvolutionDesc& desc, const void* bias, Isa isa)
    : packed_for_(desc), isa_(isa) {
  const int64_t filters = desc.weights.shape[0];
  auto* values = bias_.Reserve<float>(filters + simd::kMaxLanes);
  std::fill_n(values, filters + simd::kMaxLanes, 0.0f);
  if (desc.bias.type == DataType::kF16) {
    std::transform(static_cast<const Half*>(bias), static_cast<const Half*>(bias) + filters, values,
                   [](Half value) { return static_cast<float>(value); });
  } else if (desc.bias.type == DataType::kF32) {
    std::memcpy(values, bias, ByteSize(desc.bias));
  }
}

bool Filter::Fits(const ConvolutionDesc& desc) const {
  const TensorDesc& weights = packed_for_.weights;
  return desc.weights.type == weights.type && desc.weights.shape == weights.shape &&
         desc.weights.quantization.zero == weights.quantization.zero &&
         std::ranges::equal(desc.filter_quantization, packed_for_.filter_quantization) &&
         desc.bias == packed_for_.bias && desc.groups == packed_for_.groups &&
         desc.may_round_operands == packed_for_.may_round_operands &&
         ChooseMethod(desc) == ChooseMethod(packed_for_);
}

std::optional<DataType> Filter::Needs(const TensorDesc& input) const {
  return input.type == DataType::kBF16 && isa_ != Isa::kAvx512 ? std::optional(DataType::kF32)
                                                               : std::nullopt;
}

simd::Epilogue Filter::EpilogueFor(const ConvolutionDesc& desc, const Buffers& buffers) const {
  return {.finish = simd::SelectFinish(isa_, desc),
          .destination = DestinationFor(desc, isa_, buffers, bias_.data<float>()),
          .destination_channels =
              isa_ == Isa::kAvx512 ? 1 : simd::SelectGemm(isa_, simd::Packing::kFloat, 1).lanes,
          .bias = bias_.data<float>(),
          .output = buffers.output,
          .output_pitch = desc.output.pitch(),
          .activation = desc.activation,
          .residual_order = desc.residual_order,
          .residual = buffers.residual,
          .residual_pitch = desc.residual_order == Residual::kNone ? 0 : desc.residual.pitch(),
          .desc = &desc,
          .look_up = desc.output_table.empty() ? nullptr : simd::SelectLookUp(isa_)};
}

}  // namespace spotter::cpu
