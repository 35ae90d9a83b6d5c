// Operators that make, change or report a shape. They move data only where strides cannot express
// it.

#include <algorithm>
#include <cmath>

#include "engine/runtime/operators/factories.h"
#include "kernels/element_type.h"

namespace spotter::operators {
namespace {

absl::Status OutputReshaped(PlanBuilder& builder, const Shape& shape) {
  return builder.SetOutput(builder.Reshaped(builder.Input(0), shape));
}

bool Contains(const Shape& axes, int64_t axis) { return std::ranges::contains(axes, axis); }

absl::Status OutputBroadcast(PlanBuilder& builder, const View& view, const Shape& shape) {
  SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
  return builder.SetOutput(view.Broadcast(shape));
}

}  // namespace

absl::StatusOr<Shape> ResolveReshape(Shape shape, const Shape& input, bool zero_copies) {
  for (size_t axis = 0; zero_copies && axis < std::min(shape.size(), input.size()); ++axis) {
    if (shape[axis] == 0) shape[axis] = input[axis];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    SPOTTER_ASSIGN_OR_RETURN(const int64_t others, CheckedElementCount(shape));
    if (others == 0) return Invalid("-1 cannot stand beside a zero extent");
    *open = ElementCount(input) / others;
  }
  return shape;
}

absl::StatusOr<Operator> Identity(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) { return builder.SetOutput(builder.Input(0)); };
}

absl::StatusOr<Operator> Reshape(NodeReader& reader, cpu::Isa /*isa*/) {
  return [zero_copies = reader.Int("allowzero", 0) == 0](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1));
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape,
                             ResolveReshape(given.value(), builder.Input(0).shape, zero_copies));
    return OutputReshaped(builder, shape);
  };
}

absl::StatusOr<Operator> Flatten(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given = reader.Int("axis", 1)](PlanBuilder& builder) -> absl::Status {
    const Shape& shape = builder.Input(0).shape;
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
    const Shape& from = builder.Input(0).shape;
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1, attribute));
    SPOTTER_ASSIGN_OR_RETURN(const Shape axes,
                             ResolveAxes(given.value_or(Shape()), std::ssize(from)));
    Shape shape;
    for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
      if (Contains(axes, axis) && from[axis] != 1)
        return Invalid("axis ", axis, " of ", ToString(from), " is not 1");
      if (axes.empty() ? from[axis] != 1 : !Contains(axes, axis)) shape.push_back(from[axis]);
    }
    return OutputReshaped(builder, shape);
  };
}

absl::StatusOr<Operator> Unsqueeze(NodeReader& reader, cpu::Isa /*isa*/) {
  return [attribute = reader.Find<Shape>("axes")](PlanBuilder& builder) -> absl::Status {
    const Shape& from = builder.Input(0).shape;
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1, attribute));
    if (!given) return Invalid("axes is missing");
    Shape shape(from.size() + given->size(), 1);
    SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
    SPOTTER_ASSIGN_OR_RETURN(const Shape added, ResolveAxes(*given, std::ssize(shape)));
    auto next = from.begin();
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (!Contains(added, axis)) shape[axis] = *next++;
    }
    return OutputReshaped(builder, shape);
  };
}

absl::StatusOr<Operator> Transpose(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given = reader.Find<Shape>("perm")](PlanBuilder& builder) -> absl::Status {
    const View& input = builder.Input(0);
    Shape reversed = AllAxes(input.rank());
    std::ranges::reverse(reversed);
    const Shape& order = given ? *given : reversed;
    if (!std::ranges::is_permutation(order, reversed))
      return Invalid("perm ", ToString(order), " is no order of ", input.rank(), " axes");
    return builder.SetOutput(input.Transposed(order));
  };
}

// DepthToSpace and SpaceToDepth: one copy between the two views of [N, C, H, block, W, block].
absl::StatusOr<Operator> MoveBlocks(NodeReader& reader, cpu::Isa /*isa*/) {
  const int64_t block = reader.Int("blocksize", 0);
  if (block < 1 || block > kMaxElements) return Invalid("blocksize is ", block);
  return [block, to_space = reader.node().op == "DepthToSpace",
          depth_first =
              reader.Choice("mode", {"DCR", "CRD"}) == 0](PlanBuilder& builder) -> absl::Status {
    const View& input = builder.Input(0);
    const Shape& from = input.shape;
    if (from.size() != 4 || input.size() == 0 ||
        (to_space ? from[1] % (block * block) : from[2] % block + from[3] % block) != 0) {
      return Invalid("shape ", ToString(from), " does not fit a blocksize of ", block);
    }
    const int64_t n = from[0];
    const int64_t c = to_space ? from[1] / (block * block) : from[1];
    const int64_t h = to_space ? from[2] : from[2] / block;
    const int64_t w = to_space ? from[3] : from[3] / block;
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewOutput(input.type,
                                               to_space ? Shape{n, c, h * block, w * block}
                                                        : Shape{n, c * block * block, h, w},
                                               ChannelsLast));
    const View& deep = to_space ? input : output;
    const View blocks =
        depth_first ? deep.Reshaped({n, block, block, c, h, w})->Transposed({0, 3, 4, 1, 5, 2})
                    : deep.Reshaped({n, c, block, block, h, w})->Transposed({0, 1, 4, 2, 5, 3});
    const View wide = *(to_space ? output : input).Reshaped(blocks.shape);
    return to_space ? builder.EmitCopy(blocks, wide) : builder.EmitCopy(wide, blocks);
  };
}

absl::StatusOr<Operator> Expand(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1));
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape, BroadcastShape(builder.Input(0).shape, *given));
    return OutputBroadcast(builder, builder.Input(0), shape);
  };
}

absl::StatusOr<Operator> ConstantOfShape(NodeReader& reader, cpu::Isa /*isa*/) {
  const auto given = reader.Find<std::shared_ptr<const HostTensor>>("value");
  const View value = given ? ConstantView(*given) : ScalarView(DataType::kF32, 0);
  if (value.size() != 1) return Invalid("value is ", ToString(value.shape), ", but must be one");
  return [value = *value.Reshaped({})](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> shape, builder.Integers(0));
    return OutputBroadcast(builder, value, shape.value());
  };
}

absl::StatusOr<Operator> Range(NodeReader& reader, cpu::Isa /*isa*/) {
  reader.Ignore("stash_type");  // It counts in double.
  return [](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const double start, ReadScalar(builder, 0));
    SPOTTER_ASSIGN_OR_RETURN(const double limit, ReadScalar(builder, 1));
    SPOTTER_ASSIGN_OR_RETURN(const double delta, ReadScalar(builder, 2));
    const double steps = std::ceil((limit - start) / delta);
    const DataType type = builder.Input(0).type;
    const bool inexact = !IsFloat(type) && std::max(std::abs(start), std::abs(limit)) >= 0x1p53;
    if (!std::isfinite(steps) || inexact)
      return Invalid("it cannot count from ", start, " to ", limit, " by ", delta);
    const int64_t count = std::max<int64_t>(ConvertElement<int64_t>(steps), 0);
    SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewOutput(type, {count}, DenseStrides));
    return builder.Emit({}, output, [=](cpu::Context&, const Step::Inputs&, void* out) {
      WithElementType(type, [&]<typename T>(T) {
        for (int64_t i = 0; i < count; ++i)
          static_cast<T*>(out)[i] = ConvertElement<T>(start + static_cast<double>(i) * delta);
      });
      return absl::OkStatus();
    });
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
        return builder.SetOutput(ConstantView(HostTensor::Of(part)));
      };
}

absl::StatusOr<Operator> SizeOfTensor(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) {
    return builder.SetOutput(
        ScalarView(DataType::kS64, static_cast<double>(builder.Input(0).size())));
  };
}

}  // namespace spotter::operators
