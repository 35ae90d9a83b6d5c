#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include <absl/strings/string_view.h>

#include "kernels/status.h"

namespace spotter {

enum class DataType {
  kNone,  // Marks a tensor that is absent or not described yet.
  kF32,
  kF16,
  kU8,
  kS16,
  kS32,
  kS64,
  kQAsymm8,   // An unsigned code q that means scale * (q - zero).
  kQAsymm16,  // Likewise.
  kF64,
  kS8,
  kU16,
  kBool,  // A byte that is 0 or 1.
  kBF16,  // The upper half of an F32.
};

enum class Layout {
  kNchw,  // Row-major in the order of the shape, whatever the rank.
  kNhwc,
  kNchw44,  // The shape is [N, C/4, H, W, 4], row-major.
  kNchw88,  // The shape is [N, C/8, H, W, 8], row-major.
};

using Shape = std::vector<int64_t>;

// No tensor may have more elements, so products of extents and byte counts cannot overflow.
inline constexpr int64_t kMaxElements = (int64_t{1} << 31) - 1;

struct Quantization {
  float scale = 1;
  int32_t zero = 0;

  bool operator==(const Quantization&) const = default;
};

// A quantity per spatial axis.
struct Extent {
  int64_t height = 1;
  int64_t width = 1;

  bool operator==(const Extent&) const = default;
};

// Everything about a tensor but its address.
struct TensorDesc {
  DataType type = DataType::kNone;
  // Pictures are [N, C, H, W] in both NCHW and NHWC.
  Shape shape;
  Layout layout = Layout::kNchw;
  // NHWC only: elements from one pixel to the next, when the tensor is a range of the channels of
  // a wider one. 0 means C.
  int64_t pixel_stride = 0;
  Quantization quantization;
  // Values per element. Every operator takes 1.
  int components = 1;

  bool described() const { return type != DataType::kNone; }
  int64_t batch() const { return shape[0]; }
  int64_t channels() const { return shape[1]; }
  int64_t height() const { return shape[2]; }
  int64_t width() const { return shape[3]; }
  Extent extent() const { return {height(), width()}; }
  int64_t pixels() const { return batch() * height() * width(); }
  int64_t pitch() const { return pixel_stride != 0 ? pixel_stride : channels(); }

  bool operator==(const TensorDesc&) const = default;
};

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

constexpr bool IsQuantized(DataType type) {
  return type == DataType::kQAsymm8 || type == DataType::kQAsymm16;
}

constexpr bool IsFloat(DataType type) {
  return type == DataType::kF32 || type == DataType::kF16 || type == DataType::kF64 ||
         type == DataType::kBF16;
}

int64_t SizeOf(DataType type);
int64_t ElementCount(const Shape& shape);
// The element count, or an error for a negative extent or more than kMaxElements.
absl::StatusOr<int64_t> CheckedElementCount(const Shape& shape);

// Elements between neighbours along each axis of a row-major array.
Shape DenseStrides(const Shape& shape);
// Elements between neighbours along each axis of `tensor.shape`.
Shape StridesOf(const TensorDesc& tensor);
// Bytes from the first element to the end of the last.
int64_t ByteSize(const TensorDesc& tensor);

absl::string_view ToString(DataType type);
absl::string_view ToString(Layout layout);
std::string ToString(const Shape& shape);
std::string ToString(Extent extent);

// The parts that every Validate is made of. Each message starts with the tensor's `name`.

// The tensor is described, well formed for its layout, not empty, and of one of `types`.
absl::Status CheckTensor(absl::string_view name, const TensorDesc& tensor,
                         std::initializer_list<DataType> types);
// As CheckTensor, and it is [N, C, H, W] in NCHW or NHWC.
absl::Status CheckPicture(absl::string_view name, const TensorDesc& tensor,
                          std::initializer_list<DataType> types);
// As CheckPicture, and it is F32 in NHWC.
absl::Status CheckFloatNhwc(absl::string_view name, const TensorDesc& tensor);
// As CheckTensor, with the type and layout of `model` and the given shape.
absl::Status CheckLike(absl::string_view name, const TensorDesc& tensor, const TensorDesc& model,
                       const Shape& shape);

struct NamedAddress {
  absl::string_view name;
  const void* address;
  bool needed = true;
};
// No needed address is null.
absl::Status CheckPresent(std::initializer_list<NamedAddress> buffers);
// Both are present, and not the same buffer.
absl::Status CheckApart(const void* input, const void* output);

}  // namespace spotter
