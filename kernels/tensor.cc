#include "kernels/tensor.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <absl/strings/str_join.h>

namespace spotter {
namespace {

struct TypeTraits {
  absl::string_view name;
  int64_t size;
};

TypeTraits TraitsOf(DataType type) {
  constexpr TypeTraits kTraits[] = {
      {"none", 0},    {"F32", 4},      {"F16", 2}, {"U8", 1}, {"S16", 2}, {"S32", 4},  {"S64", 8},
      {"QASYMM8", 1}, {"QASYMM16", 2}, {"F64", 8}, {"S8", 1}, {"U16", 2}, {"BOOL", 1}, {"BF16", 2}};
  return kTraits[static_cast<int>(type)];
}

absl::Status CheckLayout(const TensorDesc& tensor) {
  const Shape& shape = tensor.shape;
  if (tensor.layout == Layout::kNchw44 || tensor.layout == Layout::kNchw88) {
    const int block = tensor.layout == Layout::kNchw44 ? 4 : 8;
    if (shape.size() != 5 || shape.back() != block) {
      return Invalid("shape is ", ToString(shape), ", but ", ToString(tensor.layout),
                     " needs [N,C/", block, ",H,W,", block, "]");
    }
  }
  if (tensor.layout == Layout::kNhwc && shape.size() != 4) {
    return Invalid("shape is ", ToString(shape), ", but NHWC needs rank 4");
  }
  if (tensor.pixel_stride == 0) return absl::OkStatus();
  if (tensor.layout != Layout::kNhwc || tensor.pixel_stride < tensor.channels()) {
    return Invalid("pixel_stride is ", tensor.pixel_stride,
                   ", but must be 0, or C or more in NHWC");
  }
  return CheckedElementCount({tensor.batch(), tensor.pixel_stride, tensor.height(), tensor.width()})
      .status();
}

absl::Status CheckQuantization(const TensorDesc& tensor) {
  if (!IsQuantized(tensor.type)) return absl::OkStatus();
  const auto [scale, zero] = tensor.quantization;
  if (!std::isnormal(scale) || scale < 0)
    return Invalid("scale is ", scale, ", but must be positive");
  if (zero < 0 || zero >= 1 << (8 * SizeOf(tensor.type))) {
    return Invalid("zero is ", zero, ", which is no ", ToString(tensor.type), " code");
  }
  return absl::OkStatus();
}

absl::Status CheckUnnamed(const TensorDesc& tensor, std::initializer_list<DataType> types) {
  if (!tensor.described()) return Invalid("the tensor is missing");
  if (!std::ranges::contains(types, tensor.type)) {
    const auto name = [](std::string* out, DataType type) { absl::StrAppend(out, ToString(type)); };
    return Invalid("type is ", ToString(tensor.type), ", but must be ",
                   absl::StrJoin(types, " or ", name));
  }
  if (tensor.components != 1)
    return Invalid("components is ", tensor.components, ", but must be 1");
  SPOTTER_ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(tensor.shape));
  if (count == 0) return Invalid("shape ", ToString(tensor.shape), " has a zero extent");
  SPOTTER_RETURN_IF_ERROR(CheckLayout(tensor));
  return CheckQuantization(tensor);
}

}  // namespace

int64_t SizeOf(DataType type) { return TraitsOf(type).size; }

int64_t ElementCount(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

absl::StatusOr<int64_t> CheckedElementCount(const Shape& shape) {
  int64_t bound = 1;  // Zeros are skipped: strides must not overflow in an empty tensor either.
  for (const int64_t extent : shape) {
    if (extent < 0) return Invalid("shape ", ToString(shape), " has a negative extent");
    if (extent > kMaxElements / bound) {
      return Invalid("shape ", ToString(shape), " is past the limit of ", kMaxElements,
                     " elements");
    }
    bound *= std::max<int64_t>(extent, 1);
  }
  return ElementCount(shape);
}

Shape DenseStrides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies<>());
  return strides;
}

Shape StridesOf(const TensorDesc& tensor) {
  if (tensor.layout != Layout::kNhwc) return DenseStrides(tensor.shape);
  const int64_t row = tensor.width() * tensor.pitch();
  return {tensor.height() * row, 1, row, tensor.pitch()};
}

int64_t ByteSize(const TensorDesc& tensor) {
  if (ElementCount(tensor.shape) == 0) return 0;
  const Shape strides = StridesOf(tensor);
  int64_t last = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    last += (tensor.shape[axis] - 1) * strides[axis];
  }
  return (last + 1) * SizeOf(tensor.type);
}

absl::string_view ToString(DataType type) { return TraitsOf(type).name; }

absl::string_view ToString(Layout layout) {
  constexpr absl::string_view kNames[] = {"NCHW", "NHWC", "NCHW44", "NCHW88"};
  return kNames[static_cast<int>(layout)];
}

std::string ToString(const Shape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ","), "]");
}

std::string ToString(Extent extent) {
  return absl::StrCat("(", extent.height, ",", extent.width, ")");
}

absl::Status CheckTensor(absl::string_view name, const TensorDesc& tensor,
                         std::initializer_list<DataType> types) {
  return Within(name, CheckUnnamed(tensor, types));
}

absl::Status CheckPicture(absl::string_view name, const TensorDesc& tensor,
                          std::initializer_list<DataType> types) {
  SPOTTER_RETURN_IF_ERROR(CheckTensor(name, tensor, types));
  if (tensor.layout != Layout::kNchw && tensor.layout != Layout::kNhwc) {
    return Invalid(name, ": layout is ", ToString(tensor.layout), ", but must be NCHW or NHWC");
  }
  if (tensor.shape.size() != 4) {
    return Invalid(name, ": shape is ", ToString(tensor.shape), ", but must have rank 4");
  }
  return absl::OkStatus();
}

absl::Status CheckFloatNhwc(absl::string_view name, const TensorDesc& tensor) {
  return CheckLike(name, tensor, {.type = DataType::kF32, .layout = Layout::kNhwc}, tensor.shape);
}

absl::Status CheckLike(absl::string_view name, const TensorDesc& tensor, const TensorDesc& model,
                       const Shape& shape) {
  SPOTTER_RETURN_IF_ERROR(CheckTensor(name, tensor, {model.type}));
  if (tensor.layout != model.layout) {
    return Invalid(name, ": layout is ", ToString(tensor.layout), ", but must be ",
                   ToString(model.layout));
  }
  if (tensor.shape != shape) {
    return Invalid(name, ": shape is ", ToString(tensor.shape), ", but must be ", ToString(shape));
  }
  return absl::OkStatus();
}

absl::Status CheckPresent(std::initializer_list<NamedAddress> buffers) {
  for (const NamedAddress& buffer : buffers) {
    if (buffer.needed && buffer.address == nullptr)
      return Invalid(buffer.name, ": the address is null");
  }
  return absl::OkStatus();
}

absl::Status CheckApart(const void* input, const void* output) {
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"input", input}, {"output", output}}));
  if (input == output) return Invalid("output: it is the input, but this cannot work in place");
  return absl::OkStatus();
}

}  // namespace spotter
