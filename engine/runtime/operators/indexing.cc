// Operators that take tensors apart and put them together.

#include <algorithm>
#include <numeric>

#include "engine/runtime/operators/factories.h"

namespace spotter::operators {
namespace {

// Each index is a step of the plan, which suits the few that shape arithmetic and heads use.
constexpr int64_t kMaxGatherIndices = 1024;

View SliceAxis(const View& view, int64_t axis, int64_t start, int64_t end, int64_t step) {
  const int64_t extent = view.shape[axis];
  if (extent == 0) return view;
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  step = std::clamp(step, -extent, extent);
  start = std::clamp<int64_t>(start, 0, step > 0 ? extent : extent - 1);
  end = step > 0 ? std::clamp<int64_t>(end, 0, extent) : std::clamp<int64_t>(end, -1, extent - 1);
  const int64_t distance = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  return view.Sliced(axis, start, CeilDiv(distance, std::abs(step)), step);
}

}  // namespace

absl::StatusOr<Operator> Slice(NodeReader& reader, cpu::Isa /*isa*/) {
  const std::array attributes = {reader.Find<Shape>("starts"), reader.Find<Shape>("ends"),
                                 reader.Find<Shape>("axes"), std::optional<Shape>()};
  return [attributes](PlanBuilder& builder) -> absl::Status {
    auto arguments = attributes;
    for (size_t i = 0; i < arguments.size(); ++i) {
      SPOTTER_ASSIGN_OR_RETURN(arguments[i], builder.Integers(i + 1, attributes[i]));
      if (!arguments[i] && i < 2) return Invalid("starts or ends is missing");
      if (arguments[i] && arguments[i]->size() != arguments[0]->size())
        return Invalid("starts, ends, axes and steps differ in length");
    }
    const auto& [starts, ends, axes, steps] = arguments;
    View view = builder.Input(0);
    for (int64_t i = 0; i < std::ssize(*starts); ++i) {
      SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(axes ? (*axes)[i] : i, view.rank()));
      const int64_t step = steps ? (*steps)[i] : 1;
      if (step == 0) return Invalid("a step is 0");
      view = SliceAxis(view, axis, (*starts)[i], (*ends)[i], step);
    }
    builder.SetOutput(std::move(view));
    return absl::OkStatus();
  };
}

absl::StatusOr<Operator> Split(NodeReader& reader, cpu::Isa /*isa*/) {
  const int64_t parts = std::ssize(reader.node().outputs);
  if (reader.Int("num_outputs", parts) != parts)
    return Invalid("num_outputs is not the number of outputs");
  return [parts, given_axis = reader.Int("axis", 0),
          attribute = reader.Find<Shape>("split")](PlanBuilder& builder) -> absl::Status {
    const View input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given_axis, input.rank()));
    const int64_t extent = input.shape[axis];
    Shape even(parts, CeilDiv(extent, parts));
    even.back() = extent - (parts - 1) * even[0];
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1, attribute));
    const Shape sizes = given.value_or(even);
    const bool in_range =
        std::ranges::all_of(sizes, [&](int64_t size) { return size >= 0 && size <= extent; });
    if (std::ssize(sizes) != parts || !in_range ||
        std::reduce(sizes.begin(), sizes.end()) != extent) {
      return Invalid("cannot split ", extent, " into ", parts, " parts of ", ToString(sizes));
    }
    for (int64_t i = 0, start = 0; i < parts; start += sizes[i++])
      builder.SetOutput(input.Sliced(axis, start, sizes[i]), i);
    return absl::OkStatus();
  };
}

absl::StatusOr<Operator> Concat(NodeReader& reader, cpu::Isa /*isa*/) {
  const std::optional<int64_t> given_axis = reader.Find<int64_t>("axis");
  if (!given_axis) return Invalid("attribute axis is missing");
  return [given_axis = *given_axis](PlanBuilder& builder) -> absl::Status {
    const size_t parts = builder.node().inputs.size();
    View largest = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given_axis, largest.rank()));
    Shape shape = largest.shape;
    int64_t total = 0;
    for (size_t i = 0; i < parts; ++i) {
      const View& part = builder.Input(i);
      if (part.rank() == largest.rank()) total += shape[axis] = part.shape[axis];
      if (part.shape != shape || part.type != largest.type) {
        return Invalid("cannot join ", ToString(largest.type), " ", ToString(largest.shape),
                       " and ", ToString(part.type), " ", ToString(part.shape), " along axis ",
                       axis);
      }
      if (part.size() > largest.size()) largest = part;
    }
    shape[axis] = total;
    SPOTTER_ASSIGN_OR_RETURN(const View whole,
                             builder.NewOutput(largest.type, shape, [&](const Shape&) {
                               return StridesLike(largest, shape);
                             }));

    int64_t start = 0;
    for (size_t i = 0; i < parts; ++i) {
      const View part = builder.Input(i);
      const View place = whole.Sliced(axis, start, part.shape[axis]);
      if (axis == 1) builder.OfferSlot(i, whole, start);
      const bool in_place = part.storage == place.storage && part.offset == place.offset &&
                            part.LiesLike(place.strides);
      if (!in_place) SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(part, place));
      start += part.shape[axis];
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Operator> Gather(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given_axis = reader.Int("axis", 0)](PlanBuilder& builder) -> absl::Status {
    const View input = builder.Input(0);
    const Shape index_shape = builder.Input(1).shape;
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given_axis, input.rank()));
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> indices, builder.Integers(1));
    const int64_t count = std::ssize(indices.value());
    if (count > kMaxGatherIndices)
      return Unsupported(count, " indices are past the limit of ", kMaxGatherIndices);

    Shape flat_shape = input.shape;
    flat_shape[axis] = count;
    Shape shape = input.shape;
    shape.insert(shape.erase(shape.begin() + axis), index_shape.begin(), index_shape.end());
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewTemporary(input.type, flat_shape, DenseStrides));
    const int64_t extent = input.shape[axis];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = (*indices)[i];
      if (index < -extent || index >= extent)
        return Invalid("index ", index, " is outside an axis of ", extent);
      SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(
          input.Sliced(axis, index < 0 ? index + extent : index, 1), output.Sliced(axis, i, 1)));
    }
    builder.SetOutput(*output.Reshaped(shape));
    return absl::OkStatus();
  };
}

}  // namespace spotter::operators
