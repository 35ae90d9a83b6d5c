#include "engine/runtime/view.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace spotter {

bool View::LiesLike(const Shape& other_strides) const {
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other_strides[axis]) return size() == 0;
  }
  return true;
}

std::optional<TensorDesc> View::AsNhwc() const {
  if (rank() != 4) return std::nullopt;
  // The innermost axis of pixels that has more than one tells their stride.
  const int64_t pitch = shape[3] > 1   ? strides[3]
                        : shape[2] > 1 ? strides[2]
                        : shape[0] > 1 ? strides[0]
                                       : shape[1];
  TensorDesc desc = {type, shape, Layout::kNhwc, pitch == shape[1] ? 0 : pitch, quantization};
  if (pitch < shape[1] || !LiesLike(StridesOf(desc))) return std::nullopt;
  return desc;
}

View View::Sliced(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  View slice = *this;
  slice.shape[axis] = count;
  // An empty tensor has no memory to point into.
  if (slice.size() > 0) slice.offset += start * strides[axis];
  if (count > 1) slice.strides[axis] *= step;
  return slice;
}

// From the innermost axis outwards, old axes are merged into a run for as long as the new axis does
// not divide it. They can be merged only if they follow each other without a gap.
std::optional<View> View::Reshaped(const Shape& new_shape) const {
  View result = *this;
  result.shape = new_shape;
  result.strides = DenseStrides(new_shape);
  if (size() == 0) return result;
  int64_t old_axis = rank();
  int64_t run_length = 1;
  int64_t run_stride = 1;
  for (int64_t axis = result.rank() - 1; axis >= 0; --axis) {
    while (run_length % new_shape[axis] != 0) {
      if (shape[--old_axis] == 1) continue;
      if (run_length == 1) run_stride = strides[old_axis];
      if (strides[old_axis] != run_length * run_stride) return std::nullopt;
      run_length *= shape[old_axis];
    }
    result.strides[axis] = run_stride;
    run_length /= new_shape[axis];
    run_stride *= new_shape[axis];
  }
  return result;
}

View View::Transposed(const Shape& order) const {
  View result = *this;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

View View::Repeated(int64_t axis, int64_t count) const {
  View result = *this;
  result.shape.insert(result.shape.begin() + axis, count);
  result.strides.insert(result.strides.begin() + axis, 0);
  return result;
}

View View::Broadcast(const Shape& new_shape) const {
  View result = *this;
  result.shape = new_shape;
  result.strides.assign(new_shape.size(), 0);
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) result.strides[axis + result.rank() - rank()] = strides[axis];
  }
  return result;
}

View ConstantView(std::shared_ptr<const HostTensor> tensor) {
  View view = {tensor->type(), tensor->shape(), DenseStrides(tensor->shape())};
  view.storage.start = tensor->data();
  view.storage.owner = std::move(tensor);
  return view;
}

View ConstantView(HostTensor tensor) {
  return ConstantView(std::make_shared<HostTensor>(std::move(tensor)));
}

View ScalarView(DataType type, double value) {
  return ConstantView(HostTensor::Scalar(type, value));
}

// An axis along which the view only repeats says nothing about its layout, and goes outermost.
Shape AxisOrder(const View& view) {
  Shape order = AllAxes(view.rank());
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) {
    const int64_t stride = std::abs(view.strides[axis]);
    return std::pair(stride == 0 ? INT64_MAX : stride, view.shape[axis] > 1);
  });
  return order;
}

Shape StridesInOrder(const Shape& shape, const Shape& order) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;)
    strides[order[i]] = std::exchange(stride, stride * shape[order[i]]);
  return strides;
}

Shape StridesLike(const View& model, const Shape& shape) {
  return StridesInOrder(shape, AxisOrder(model));
}

Shape ChannelsLast(const Shape& shape) {
  Shape order = AllAxes(std::ssize(shape));
  if (order.size() > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return StridesInOrder(shape, order);
}

absl::StatusOr<Shape> BroadcastShape(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.end() - std::ssize(shorter);
  for (const int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (*extent++ != other && other != 1)
      return Invalid("shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
  }
  return result;
}

absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) return Invalid("axis ", axis, " does not exist at rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

absl::StatusOr<Shape> ResolveAxes(Shape axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    SPOTTER_ASSIGN_OR_RETURN(*axis, ResolveAxis(*axis, rank));
    if (std::find(axes.begin(), axis, *axis) != axis)
      return Invalid("axis ", *axis, " is named twice");
  }
  return axes;
}

Shape AllAxes(int64_t rank) {
  Shape axes(rank);
  std::ranges::iota(axes, 0);
  return axes;
}

}  // namespace spotter
