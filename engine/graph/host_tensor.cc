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
std::vector<To> Converted(const HostTensor& tensor) {
  std::vector<To> values(tensor.size());
  WithElementType(tensor.type(), [&]<typename From>(From) {
    std::transform(tensor.data<From>(), tensor.data<From>() + tensor.size(), values.begin(),
                   ConvertElement<To, From>);
  });
  return values;
}

}  // namespace

HostTensor HostTensor::Of(const std::vector<int64_t>& values) {
  return VectorOf(DataType::kS64, values);
}
HostTensor HostTensor::Of(const std::vector<float>& values) {
  return VectorOf(DataType::kF32, values);
}

std::vector<int64_t> HostTensor::Integers() const { return Converted<int64_t>(*this); }
std::vector<float> HostTensor::Floats() const { return Converted<float>(*this); }

}  // namespace spotter
