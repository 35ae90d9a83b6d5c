#include "engine/graph/host_tensor.h"

#include <algorithm>

#include "kernels/element_type.h"

namespace spotter {
namespace {

template <typename T>
HostTensor VectorOf(DataType type, const std::vector<T>& values) {
  HostTensor tensor(type, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<T>());
  return tensor;
}

template <typename To>
void ConvertInto(const HostTensor& tensor, To* values) {
  WithElementType(tensor.type(), [&]<typename From>(From) {
    std::transform(tensor.data<From>(), tensor.data<From>() + tensor.size(), values,
                   ConvertElement<To, From>);
  });
}

template <typename To>
std::vector<To> Converted(const HostTensor& tensor) {
  std::vector<To> values(tensor.size());
  ConvertInto(tensor, values.data());
  return values;
}

}  // namespace

absl::Status CheckShape(const Shape& shape) {
  constexpr size_t kMaxRank = 16;
  if (shape.size() > kMaxRank)
    return Invalid("a shape has ", shape.size(), " axes, past the limit of ", kMaxRank);
  return CheckedElementCount(shape).status();
}

HostTensor HostTensor::Of(const std::vector<int64_t>& values) {
  return VectorOf(DataType::kS64, values);
}
HostTensor HostTensor::Of(const std::vector<float>& values) {
  return VectorOf(DataType::kF32, values);
}

HostTensor HostTensor::Scalar(DataType type, double value) {
  HostTensor tensor(type, {});
  WithElementType(type, [&]<typename T>(T) { *tensor.data<T>() = ConvertElement<T>(value); });
  return tensor;
}

HostTensor HostTensor::As(DataType type) const {
  HostTensor result(type, shape());
  WithElementType(type, [&]<typename To>(To) { ConvertInto(*this, result.data<To>()); });
  return result;
}

std::vector<int64_t> HostTensor::Integers() const { return Converted<int64_t>(*this); }
std::vector<float> HostTensor::Floats() const { return Converted<float>(*this); }

}  // namespace spotter
