#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/tensor.h"

namespace spotter {

// The shape is one that a tensor of a graph may have: it has not too many axes or elements.
absl::Status CheckShape(const Shape& shape);

// A row-major tensor that owns its values.
class HostTensor {
 public:
  // All zeros. The shape must have passed CheckShape.
  HostTensor(DataType type, Shape shape)
      : desc_{type, std::move(shape)}, bytes_(ElementCount(desc_.shape) * SizeOf(type)) {}

  // A vector of S64, or of F32.
  static HostTensor Of(const std::vector<int64_t>& values);
  static HostTensor Of(const std::vector<float>& values);
  // Of rank 0.
  static HostTensor Scalar(DataType type, double value);

  const TensorDesc& desc() const { return desc_; }
  DataType type() const { return desc_.type; }
  const Shape& shape() const { return desc_.shape; }
  int64_t size() const { return ElementCount(desc_.shape); }
  int64_t byte_size() const { return std::ssize(bytes_); }

  template <typename T = std::byte>
  const T* data() const {
    return reinterpret_cast<const T*>(bytes_.data());
  }
  template <typename T = std::byte>
  T* data() {
    return reinterpret_cast<T*>(bytes_.data());
  }

  // The values, converted.
  HostTensor As(DataType type) const;
  std::vector<int64_t> Integers() const;
  std::vector<float> Floats() const;

 private:
  TensorDesc desc_;
  std::vector<std::byte> bytes_;
};

}  // namespace spotter
