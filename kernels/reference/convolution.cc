#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::reference {
namespace {

// The tensor as NHWC doubles with its zero taken off, so that the innermost loop is a dot product.
std::vector<double> ChannelsLast(const TensorDesc& tensor, const void* data,
                                 const std::vector<Quantization>& per_filter = {}) {
  const TensorDesc dense = {.shape = tensor.shape, .layout = Layout::kNhwc};
  const int zero = IsQuantized(tensor.type) ? tensor.quantization.zero : 0;
  std::vector<double> values(ElementCount(tensor.shape));
  ForEachElement(tensor, [&](int64_t n, int64_t c, int64_t y, int64_t x) {
    values[OffsetOf(dense, n, c, y, x)] = Read(tensor.type, data, OffsetOf(tensor, n, c, y, x)) -
                                          (per_filter.empty() ? zero : per_filter[n].zero);
  });
  return values;
}

}  // namespace

int64_t Requantize(int32_t sum, float multiplier, Rounding rounding) {
  if (rounding == Rounding::kOnceToEven) return std::llrint(static_cast<float>(sum) * multiplier);
  const auto [fraction, shift] = ToFixedPoint(multiplier);
  // Saturating here changes no output code, and keeps the product inside an int64.
  const int64_t scaled =
      std::clamp<int64_t>(sum * (int64_t{1} << std::max(-shift, 0)), INT32_MIN, INT32_MAX);
  const int64_t product = (scaled * fraction + (int64_t{1} << 30)) >> 31;
  return std::llround(std::ldexp(static_cast<double>(product), -std::max(shift, 0)));
}

void Convolution(const ConvolutionDesc& desc, const void* input, const void* weights,
                 const void* bias, void* output, const void* residual) {
  const std::vector<double> pixels = ChannelsLast(desc.input, input);
  const std::vector<double> filters = ChannelsLast(desc.weights, weights, desc.filter_quantization);
  const Window& window = desc.window;
  const int64_t height = desc.input.height();
  const int64_t width = desc.input.width();
  const Extent kernel = desc.weights.extent();
  const int64_t depth = desc.weights.channels();

  ForEachElement(desc.output, [&](int64_t n, int64_t k, int64_t y, int64_t x) {
    const int64_t first_channel = k / (desc.output.channels() / desc.groups) * depth;
    const double shift = desc.bias.described() ? Read(desc.bias.type, bias, k) : 0;
    double sum = desc.bias.type == DataType::kS32 ? shift : 0;
    for (int64_t i = 0; i < kernel.height; ++i) {
      for (int64_t j = 0; j < kernel.width; ++j) {
        const int64_t row =
            y * window.stride.height - window.pad_before.height + i * window.dilation.height;
        const int64_t column =
            x * window.stride.width - window.pad_before.width + j * window.dilation.width;
        if (row < 0 || row >= height || column < 0 || column >= width) continue;
        const double* pixel =
            &pixels[((n * height + row) * width + column) * desc.input.channels()];
        const double* tap = &filters[((k * kernel.height + i) * kernel.width + j) * depth];
        sum += std::transform_reduce(tap, tap + depth, pixel + first_channel, 0.0);
      }
    }

    const int64_t offset = OffsetOf(desc.output, n, k, y, x);
    const auto wrapped = [&] { return static_cast<int32_t>(static_cast<int64_t>(sum)); };
    const auto added = [&](Residual order) {
      if (order != desc.residual_order) return 0.0;
      return ReadReal(desc.residual, residual, OffsetOf(desc.residual, n, k, y, x));
    };
    if (desc.output.type == DataType::kS32) {
      Write(desc.output.type, output, offset, wrapped());
    } else if (desc.Requantizes()) {
      Write(desc.output.type, output, offset,
            static_cast<double>(Requantize(wrapped(), OutputMultiplier(desc, k), desc.rounding) +
                                desc.output.quantization.zero));
    } else {
      if (IsQuantized(desc.input.type))
        sum *= double{desc.input.quantization.scale} * desc.QuantizationOf(k).scale;
      if (desc.bias.type != DataType::kS32) sum += shift;
      WriteReal(desc.output, output, offset,
                Activate(desc.activation, sum + added(Residual::kBeforeActivation)) +
                    added(Residual::kAfterActivation));
    }
    if (!desc.output_table.empty()) {
      uint8_t& code = static_cast<uint8_t*>(output)[offset];
      code = desc.output_table[code];
    }
  });
}

}  // namespace spotter::reference
