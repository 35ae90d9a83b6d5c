#include "kernels/opencl/filter.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/element_type.h"

namespace spotter::opencl {
namespace {

std::vector<float> AsFloats(const TensorDesc& tensor, const void* data) {
  std::vector<float> values(ElementCount(tensor.shape));
  WithElementType(tensor.type, [&]<typename T>(T) {
    std::transform(static_cast<const T*>(data), static_cast<const T*>(data) + values.size(),
                   values.begin(), ConvertElement<float, T>);
  });
  return values;
}

// Divides by the power of two that puts the largest value near the top of F16, and returns that.
// So no filter overflows or sinks into the subnormals, whatever its size.
float FitToHalf(std::span<float> values) {
  constexpr int kTopExponent = 15;
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  if (!std::isnormal(largest)) return 1;
  const float scale = std::ldexp(1.0f, std::max(std::ilogb(largest) + 1 - kTopExponent, -100));
  for (float& value : values) value /= scale;
  return scale;
}

template <typename T>
absl::StatusOr<Buffer> UploadAs(const Device& device, const std::vector<float>& values) {
  std::vector<T> converted(values.size());
  std::ranges::transform(values, converted.begin(), ConvertElement<T, float>);
  return Buffer::Upload(device, converted.data(), converted.size() * sizeof(T));
}

}  // namespace

Filter::Filter(Device device, const ConvolutionDesc& desc)
    : device_(std::move(device)),
      shape_(desc.weights.shape),
      groups_(desc.groups),
      bias_type_(desc.bias.type),
      is_half_(desc.weights.type != DataType::kF32 || desc.may_round_operands),
      shares_input_(groups_ == 1 || shape_[0] / groups_ % 4 == 0) {}

bool Filter::Fits(const ConvolutionDesc& desc) const {
  return desc.weights.shape == shape_ && desc.groups == groups_ && desc.bias.type == bias_type_;
}

absl::StatusOr<Filter> Filter::Upload(const Device& device, const ConvolutionDesc& desc,
                                      const void* weights, const void* bias) {
  SPOTTER_RETURN_IF_ERROR(ValidateFilter(desc));
  SPOTTER_RETURN_IF_ERROR(
      CheckPresent({{"weights", weights}, {"bias", bias, desc.bias.described()}}));
  Filter filter(device, desc);
  const int64_t filters = desc.weights.shape[0];
  const int64_t channels = desc.weights.channels();
  const int64_t taps = desc.weights.height() * desc.weights.width();
  const int64_t rows_per_tap = filter.shares_input_ ? RoundUp(channels, 4) : channels;
  const int64_t row = RoundUp(filters, 4);
  SPOTTER_ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount({taps, rows_per_tap, row}));
  const Shape strides = StridesOf(desc.weights);

  std::vector<float> given = AsFloats(desc.weights, weights);
  const std::vector<float> shifts =
      desc.bias.described() ? AsFloats(desc.bias, bias) : std::vector<float>(filters);
  std::vector<float> packed(count);
  std::vector<float> factors(2 * row);
  for (int64_t k = 0; k < filters; ++k) {
    const std::span<float> own(&given[k * taps * channels], taps * channels);
    const auto [step, zero] =
        IsQuantized(desc.weights.type) ? desc.QuantizationOf(k) : Quantization();
    for (float& value : own) value -= static_cast<float>(zero);
    float* const factor = &factors[k / 4 * 8 + k % 4];
    factor[0] = filter.is_half_ ? step * FitToHalf(own) : step;
    factor[4] = desc.bias.type == DataType::kS32 ? step * shifts[k] : shifts[k];
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t c = 0; c < channels; ++c)
        packed[(tap * rows_per_tap + c) * row + k] = own[c * strides[1] + tap * strides[3]];
    }
  }
  SPOTTER_ASSIGN_OR_RETURN(filter.weights_, filter.is_half_ ? UploadAs<Half>(device, packed)
                                                            : UploadAs<float>(device, packed));
  SPOTTER_ASSIGN_OR_RETURN(filter.factors_, UploadAs<float>(device, factors));
  return filter;
}

}  // namespace spotter::opencl
