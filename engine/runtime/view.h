#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "engine/graph/host_tensor.h"
#include "kernels/elementwise.h"

namespace spotter {

// The memory behind a tensor, while a plan is being made and addresses are not known yet.
struct Storage {
  enum class Kind { kConstant, kInput, kArena };

  bool operator==(const Storage&) const = default;

  Kind kind = Kind::kConstant;
  int index = 0;  // Of the input or the arena block.
  // Of a constant. The values that a run has made are constants with no owner.
  const std::byte* start = nullptr;
  std::shared_ptr<const HostTensor> owner;
};

// A tensor of a plan. Its shape is always ONNX's, and the strides say how it really lies in memory.
// So layouts are only strides, and Slice, Split, Transpose and most Reshapes cost nothing.
struct View {
  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return ElementCount(shape); }
  bool is_constant() const { return storage.kind == Storage::Kind::kConstant; }
  // It holds real numbers, as codes.
  bool is_coded() const { return type == DataType::kQAsymm8; }
  // It holds F32 values in less room.
  bool is_narrow() const { return is_coded() || type == DataType::kBF16; }
  // The type of its values, however they are stored.
  DataType value_type() const { return is_narrow() ? DataType::kF32 : type; }
  Strided strided() const { return {type, strides, quantization}; }
  // The first element of a constant.
  const void* data() const { return storage.start + offset * SizeOf(type); }

  // Whether it has these strides along every axis where that makes a difference.
  bool LiesLike(const Shape& other_strides) const;
  bool IsRowMajor() const { return LiesLike(DenseStrides(shape)); }
  // Its description for the kernels, if it is a picture with adjacent channels.
  std::optional<TensorDesc> AsNhwc() const;

  // `count` elements along `axis`, from `start` on, `step` apart.
  View Sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  // Empty if the elements would have to move.
  std::optional<View> Reshaped(const Shape& new_shape) const;
  // Axis i of the result is axis order[i] of this.
  View Transposed(const Shape& order) const;
  // With a new axis at `axis`, along which it is repeated.
  View Repeated(int64_t axis, int64_t count) const;
  // Repeated by ONNX's broadcasting rules, which must allow it.
  View Broadcast(const Shape& new_shape) const;

  DataType type = DataType::kNone;
  Shape shape;
  Shape strides;
  Storage storage;
  int64_t offset = 0;  // In elements.
  Quantization quantization;
};

View ConstantView(std::shared_ptr<const HostTensor> tensor);
View ConstantView(HostTensor tensor);
View ScalarView(DataType type, double value);

// The axes as they are nested in memory, outermost first.
Shape AxisOrder(const View& view);
// Gapless strides for `shape`, with the axes nested in that order.
Shape StridesInOrder(const Shape& shape, const Shape& order);
// Gapless strides for `shape`, with the axes nested as they are in `model`, of the same rank.
Shape StridesLike(const View& model, const Shape& shape);
// For [N, C, ...].
Shape ChannelsLast(const Shape& shape);

absl::StatusOr<Shape> BroadcastShape(const Shape& a, const Shape& b);
// A negative axis counts from the end.
absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank);
// Likewise, and none may be named twice.
absl::StatusOr<Shape> ResolveAxes(Shape axes, int64_t rank);
// 0, 1, ... rank - 1
Shape AllAxes(int64_t rank);

}  // namespace spotter
