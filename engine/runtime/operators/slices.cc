// Operators that take tensors apart and put them together.

#include <algorithm>
#include <numeric>

#include "engine/runtime/operators/factories.h"

namespace spotter::operators {
namespace {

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

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

// Fills `border` with the elements of `inside` that positions `first` and up stand for. They come
// in runs that go up, go down or stand still, and each run is one copy.
absl::Status FillBorder(PlanBuilder& builder, PadMode mode, const View& inside, const View& border,
                        int64_t axis, int64_t first) {
  const int64_t size = inside.shape[axis];
  if (size == 0 && border.shape[axis] > 0)
    return Invalid("axis ", axis, " has nothing to pad with");
  for (int64_t done = 0, count = 0; done < border.shape[axis]; done += count) {
    const int64_t position = first + done;
    count = border.shape[axis] - done;
    int64_t source = std::clamp<int64_t>(position, 0, size - 1);
    int64_t step = 0;
    if (mode != PadMode::kEdge && size > 1) {
      const int64_t period = mode == PadMode::kWrap ? size : 2 * (size - 1);
      const int64_t phase = (position % period + period) % period;
      source = phase < size ? phase : period - phase;
      step = phase < size ? 1 : -1;
      count = std::min(count, phase < size ? size - phase : source);
    }
    SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(inside.Sliced(axis, source, count, step),
                                             border.Sliced(axis, done, count)));
  }
  return absl::OkStatus();
}

// Before and after each axis in turn: 2 * rank values.
absl::StatusOr<Shape> ReadPads(PlanBuilder& builder, const std::optional<Shape>& attribute) {
  const int64_t rank = builder.Input(0).rank();
  SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given, builder.Integers(1, attribute));
  SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> named, builder.Integers(3));
  SPOTTER_ASSIGN_OR_RETURN(const Shape axes, ResolveAxes(named.value_or(AllAxes(rank)), rank));
  if (!given || given->size() != 2 * axes.size())
    return Invalid("pads must hold two values per axis");
  Shape pads(2 * rank);
  for (size_t i = 0; i < given->size(); ++i) {
    const int64_t pad = pads[2 * axes[i % axes.size()] + i / axes.size()] = (*given)[i];
    if (pad < -kMaxElements || pad > kMaxElements) return Invalid("a pad is ", pad);
  }
  return pads;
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
    return builder.SetOutput(std::move(view));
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
      SPOTTER_RETURN_IF_ERROR(builder.SetOutput(input.Sliced(axis, start, sizes[i]), i));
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
      if (part.shape != shape || part.value_type() != largest.value_type()) {
        return Invalid("cannot join ", ToString(largest.type), " ", ToString(largest.shape),
                       " and ", ToString(part.type), " ", ToString(part.shape), " along axis ",
                       axis);
      }
      if (part.size() > largest.size()) largest = part;
    }
    shape[axis] = total;
    SPOTTER_ASSIGN_OR_RETURN(
        const View whole, builder.NewStoredOutput(largest.value_type(), shape, [&](const Shape&) {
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

absl::StatusOr<Operator> Pad(NodeReader& reader, cpu::Isa /*isa*/) {
  return [mode = reader.Choice<PadMode>("mode", {"constant", "reflect", "edge", "wrap"}),
          attribute = reader.Find<Shape>("pads"),
          fallback = reader.Float("value", 0)](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(Shape pads, ReadPads(builder, attribute));
    View input = builder.Input(0);
    Shape shape;
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      // Negative pads crop.
      const int64_t extent = input.shape[axis];
      int64_t& before = pads[2 * axis];
      shape.push_back(before + extent + pads[2 * axis + 1]);
      if (shape.back() < 0) return Invalid("the pads crop more than axis ", axis, " has");
      const int64_t start = std::clamp<int64_t>(-before, 0, extent);
      input = input.Sliced(axis, start, std::clamp(shape.back() - before, start, extent) - start);
      before = std::clamp<int64_t>(before, 0, shape.back());
    }
    View fill = ScalarView(input.type, fallback);
    if (builder.HasInput(2) && builder.Input(2).size() != 0) {
      SPOTTER_ASSIGN_OR_RETURN(fill, builder.Reshaped(builder.Input(2), {}));
    }
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewOutput(input.type, shape, [&](const Shape&) {
                               return StridesLike(builder.Input(0), shape);
                             }));

    // The output, cut down to the input along the axes from `first` on.
    const auto padded_before = [&](int64_t first) {
      View part = output;
      for (int64_t axis = first; axis < input.rank(); ++axis)
        part = part.Sliced(axis, pads[2 * axis], input.shape[axis]);
      return part;
    };
    SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(input, padded_before(0)));
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      const int64_t before = pads[2 * axis];
      const int64_t end = before + input.shape[axis];
      for (const auto& [start, count] : {std::pair{int64_t{0}, before}, {end, shape[axis] - end}}) {
        const View border = padded_before(axis + 1).Sliced(axis, start, count);
        if (border.size() == 0) continue;
        SPOTTER_RETURN_IF_ERROR(
            mode == PadMode::kConstant
                ? builder.EmitCopy(fill, border)
                : FillBorder(builder, mode, padded_before(axis), border, axis, start - before));
      }
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Operator> Tile(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) -> absl::Status {
    const View& input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> repeats, builder.Integers(1));
    if (std::ssize(repeats.value()) != input.rank()) return Invalid("it needs one count per axis");
    SPOTTER_RETURN_IF_ERROR(CheckShape(*repeats));
    Shape shape;
    View repeated = input;
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      shape.push_back((*repeats)[axis] * input.shape[axis]);
      repeated = repeated.Repeated(2 * axis, (*repeats)[axis]);
    }
    SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewTemporary(input.type, shape));
    SPOTTER_RETURN_IF_ERROR(builder.SetOutput(output));
    if (output.size() == 0) return absl::OkStatus();
    return builder.EmitCopy(repeated, *output.Reshaped(repeated.shape));
  };
}

}  // namespace spotter::operators
