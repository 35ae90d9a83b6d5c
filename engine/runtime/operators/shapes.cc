// Operators that change or report a shape. They move data only where strides cannot express it.

#include <algorithm>
#include <numeric>

#include "engine/runtime/operators/factories.h"

namespace spotter::operators {
namespace {

absl::Status OutputReshaped(PlanBuilder& builder, const Shape& shape) {
  View input = builder.Input(0);
  SPOTTER_ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(shape));
  if (count != input.size())
    return Invalid("cannot reshape ", ToString(input.shape), " to ", ToString(shape));
  if (!input.Reshaped(shape)) {
    SPOTTER_ASSIGN_OR_RETURN(input, builder.RowMajor(input));
  }
  builder.SetOutput(*input.Reshaped(shape));
  return absl::OkStatus();
}

// Which of `rank` axes the list names.
absl::StatusOr<std::vector<bool>> MarkAxes(const Shape& axes, int64_t rank) {
  std::vector<bool> marked(rank);
  for (const int64_t given : axes) {
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, rank));
    if (marked[axis]) return Invalid("axes ", ToString(axes), " name one twice");
    marked[axis] = true;
  }
  return marked;
}

}  // namespace

absl::StatusOr<Operator> Identity(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) {
    builder.SetOutput(builder.Input(0));
    return absl::OkStatus();
  };
}

absl::StatusOr<Operator> Reshape(NodeReader& reader, cpu::Isa /*isa*/) {
  return [zero_copies = reader.Int("allowzero", 0) == 0](PlanBuilder& builder) -> absl::Status {
    const View input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(std::optional<Shape> given, builder.Integers(1));
    Shape& shape = given.value();
    for (size_t axis = 0; zero_copies && axis < std::min(shape.size(), input.shape.size());
         ++axis) {
      if (shape[axis] == 0) shape[axis] = input.shape[axis];
    }
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
      *open = 1;
      SPOTTER_ASSIGN_OR_RETURN(const int64_t others, CheckedElementCount(shape));
      if (others == 0) return Invalid("-1 cannot stand beside a zero extent");
      *open = input.size() / others;
    }
    return OutputReshaped(builder, shape);
  };
}

absl::StatusOr<Operator> Flatten(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given = reader.Int("axis", 1)](PlanBuilder& builder) -> absl::Status {
    const Shape shape = builder.Input(0).shape;
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, given == std::ssize(shape)
                                                     ? given
                                                     : ResolveAxis(given, std::ssize(shape)));
    const auto cut = shape.begin() + axis;
    return OutputReshaped(builder,
                          {ElementCount({shape.begin(), cut}), ElementCount({cut, shape.end()})});
  };
}

absl::StatusOr<Operator> Squeeze(NodeReader& reader, cpu::Isa /*isa*/) {
  return [attribute = reader.Find<Shape>("axes")](PlanBuilder& builder) -> absl::Status {
    const Shape from = builder.Input(0).shape;
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> axes, builder.Integers(1, attribute));
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<bool> named,
                             MarkAxes(axes.value_or(Shape()), std::ssize(from)));
    Shape shape;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (named[axis] && from[axis] != 1)
        return Invalid("axis ", axis, " of ", ToString(from), " is not 1");
      if (axes ? !named[axis] : from[axis] != 1) shape.push_back(from[axis]);
    }
    return OutputReshaped(builder, shape);
  };
}

absl::StatusOr<Operator> Unsqueeze(NodeReader& reader, cpu::Isa /*isa*/) {
  return [attribute = reader.Find<Shape>("axes")](PlanBuilder& builder) -> absl::Status {
    const Shape from = builder.Input(0).shape;
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> axes, builder.Integers(1, attribute));
    if (!axes) return Invalid("axes is missing");
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<bool> added,
                             MarkAxes(*axes, std::ssize(from) + std::ssize(*axes)));
    Shape shape;
    auto next = from.begin();
    for (const bool is_new : added) shape.push_back(is_new ? 1 : *next++);
    return OutputReshaped(builder, shape);
  };
}

absl::StatusOr<Operator> Transpose(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given = reader.Find<Shape>("perm")](PlanBuilder& builder) -> absl::Status {
    const View input = builder.Input(0);
    Shape reversed(input.shape.size());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const Shape& order = given ? *given : reversed;
    if (!std::ranges::is_permutation(order, reversed)) {
      return Invalid("perm ", ToString(order), " is no order of ", input.rank(), " axes");
    }
    View output = input;
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      output.shape[axis] = input.shape[order[axis]];
      output.strides[axis] = input.strides[order[axis]];
    }
    builder.SetOutput(std::move(output));
    return absl::OkStatus();
  };
}

absl::StatusOr<Operator> ShapeOf(NodeReader& reader, cpu::Isa /*isa*/) {
  return
      [start = reader.Int("start", 0), end = reader.Int("end", INT64_MAX)](PlanBuilder& builder) {
        const Shape& shape = builder.Input(0).shape;
        const auto position = [&](int64_t axis) {
          return shape.begin() + std::clamp<int64_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0,
                                                     std::ssize(shape));
        };
        const Shape part(position(start), std::max(position(start), position(end)));
        builder.SetOutput(ConstantView(std::make_shared<HostTensor>(HostTensor::Of(part))));
        return absl::OkStatus();
      };
}

}  // namespace spotter::operators
