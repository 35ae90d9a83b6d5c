#include "kernels/reference/elements.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/element_type.h"

namespace spotter::reference {

double Read(DataType type, const void* data, int64_t offset) {
  return WithElementType(type, [&]<typename T>(T) {
    return ConvertElement<double>(static_cast<const T*>(data)[offset]);
  });
}

void Write(DataType type, void* data, int64_t offset, double value) {
  WithElementType(type, [&]<typename T>(T) {
    static_cast<T*>(data)[offset] =
        ConvertElement<T>(std::is_integral_v<T> ? std::round(value) : value);
  });
}

double ReadReal(const TensorDesc& tensor, const void* data, int64_t offset) {
  const double stored = Read(tensor.type, data, offset);
  if (!IsQuantized(tensor.type)) return stored;
  return tensor.quantization.scale * (stored - tensor.quantization.zero);
}

void WriteReal(const TensorDesc& tensor, void* data, int64_t offset, double value) {
  const auto [scale, zero] = tensor.quantization;
  Write(tensor.type, data, offset,
        IsQuantized(tensor.type) ? std::round(value / scale) + zero : value);
}

double Activate(const Activation& activation, double x) {
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  switch (activation.kind) {
    using enum Activation::Kind;
    case kNone:
      break;
    case kClamp:
      return std::min(std::max(x, alpha), beta);
    case kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kSilu:
      return x / (1 + std::exp(-x));
    case kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case kHardSwish:
      return x * std::clamp(alpha * x + beta, 0.0, 1.0);
    case kMish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case kGelu:
      return x * std::erfc(-x / std::sqrt(2.0)) / 2;
  }
  return x;
}

}  // namespace spotter::reference
