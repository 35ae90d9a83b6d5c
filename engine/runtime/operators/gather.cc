// Operators that read or write at indices, which may be computed. A bad index fails the run.

#include <algorithm>
#include <cstring>
#include <functional>

#include "engine/runtime/operators/factories.h"

namespace spotter::operators {
namespace {

// Turns the indices of a run into the offsets in the data of equal pieces, each in one stretch.
struct Addressing {
  // Calls visit(offset) for each piece.
  absl::Status ForEach(const void* values, absl::FunctionRef<void(int64_t)> visit) const {
    Shape position(pieces.size());
    do {
      const int64_t* tuple =
          static_cast<const int64_t*>(values) + OffsetAt(position, index_strides);
      int64_t offset = OffsetAt(position, data_strides);
      for (size_t i = 0; i < extents.size(); ++i) {
        const int64_t index = tuple[i];
        if (index < -extents[i] || index >= extents[i])
          return Invalid("index ", index, " is outside an axis of ", extents[i]);
        offset += (index < 0 ? index + extents[i] : index) * indexed_strides[i];
      }
      visit(offset);
    } while (Advance(position, pieces));
    return absl::OkStatus();
  }

  View indices;  // S64, with the entries of a tuple adjacent.
  Shape shape;   // Of all pieces together.
  int64_t piece_size = 1;
  // The pieces' positions, and what a step along each axis of those adds to either offset.
  Shape pieces;
  Shape index_strides;
  Shape data_strides;
  // For each entry of a tuple, the axis of the data that it indexes.
  Shape extents;
  Shape indexed_strides;
};

Shape Part(const Shape& shape, int64_t begin, int64_t end) {
  return {shape.begin() + begin, shape.begin() + end};
}

Shape Joined(Shape first, const Shape& second) {
  first.append_range(second);
  return first;
}

absl::StatusOr<View> AsIndices(PlanBuilder& builder, const View& indices) {
  if (indices.type != DataType::kS64 && indices.type != DataType::kS32)
    return Invalid("the indices are ", ToString(indices.type), ", but must be S64 or S32");
  return Calculator(builder).Cast(indices, DataType::kS64);
}

// As GatherElements: each index stands for one axis of its own position.
absl::StatusOr<Addressing> ByElement(PlanBuilder& builder, const View& data, const View& indices,
                                     int64_t axis) {
  for (int64_t i = 0; i < data.rank(); ++i) {
    if (indices.rank() != data.rank() || (i != axis && indices.shape[i] > data.shape[i]))
      return Invalid("indices ", ToString(indices.shape), " do not fit ", ToString(data.shape));
  }
  Addressing addressing = {.shape = indices.shape,
                           .pieces = indices.shape,
                           .data_strides = data.strides,
                           .extents = {data.shape[axis]},
                           .indexed_strides = {data.strides[axis]}};
  addressing.data_strides[axis] = 0;
  SPOTTER_ASSIGN_OR_RETURN(addressing.indices, AsIndices(builder, indices));
  addressing.index_strides = addressing.indices.strides;
  return addressing;
}

// As GatherND: the last axis holds tuples, which index the row-major data after `batch` axes.
absl::StatusOr<Addressing> ByTuple(PlanBuilder& builder, const View& data, const View& indices,
                                   int64_t batch) {
  const int64_t outer = indices.rank() - 1;
  if (batch < 0 || batch > outer || indices.shape.back() > data.rank() - batch ||
      Part(indices.shape, 0, batch) != Part(data.shape, 0, batch)) {
    return Invalid("indices ", ToString(indices.shape), " do not fit ", ToString(data.shape));
  }
  const int64_t end = batch + indices.shape.back();
  const Shape piece = Part(data.shape, end, data.rank());
  Addressing addressing = {
      .shape = Joined(Part(indices.shape, 0, outer), piece),
      .piece_size = ElementCount(piece),
      .pieces = Part(indices.shape, 0, outer),
      .index_strides = DenseStrides(indices.shape),
      .data_strides = Joined(Part(data.strides, 0, batch), Shape(outer - batch)),
      .extents = Part(data.shape, batch, end),
      .indexed_strides = Part(data.strides, batch, end)};
  SPOTTER_ASSIGN_OR_RETURN(const View wide, AsIndices(builder, indices));
  SPOTTER_ASSIGN_OR_RETURN(addressing.indices, builder.RowMajor(wide));
  return addressing;
}

absl::StatusOr<View> EmitGather(PlanBuilder& builder, const View& data,
                                absl::StatusOr<Addressing> found) {
  SPOTTER_ASSIGN_OR_RETURN(const Addressing addressing, std::move(found));
  SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewTemporary(data.type, addressing.shape));
  const auto run = [addressing, size = SizeOf(data.type)](cpu::Context& /*context*/,
                                                          const Step::Inputs& in, void* out) {
    const int64_t bytes = addressing.piece_size * size;
    auto* to = static_cast<std::byte*>(out);
    return addressing.ForEach(in[1], [&](int64_t offset) {
      to = std::copy_n(static_cast<const std::byte*>(in[0]) + offset * size, bytes, to);
    });
  };
  SPOTTER_RETURN_IF_ERROR(builder.Emit({data, addressing.indices}, output, run));
  return output;
}

using Address = absl::FunctionRef<absl::StatusOr<Addressing>(const View& row_major_data)>;

// A copy of the data, with the updates put in, or folded in as F64.
absl::StatusOr<View> Scatter(PlanBuilder& builder, ElementwiseOp fold, const View& data,
                             const View& given, Address address) {
  const DataType type = fold == ElementwiseOp::kCopy ? data.type : DataType::kF64;
  SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewTemporary(type, data.shape));
  SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(data, output));
  SPOTTER_ASSIGN_OR_RETURN(const Addressing addressing, address(output));
  if (given.type != data.type || given.shape != addressing.shape) {
    return Invalid("the updates are ", ToString(given.type), " ", ToString(given.shape),
                   ", but must be ", ToString(data.type), " ", ToString(addressing.shape));
  }
  if (given.size() == 0) return output;
  SPOTTER_ASSIGN_OR_RETURN(View updates, Calculator(builder).Cast(given, type));
  SPOTTER_ASSIGN_OR_RETURN(updates, builder.RowMajor(updates));
  const auto run = [addressing, fold, size = SizeOf(type)](cpu::Context& /*context*/,
                                                           const Step::Inputs& in, void* out) {
    const auto* from = static_cast<const std::byte*>(in[0]);
    return addressing.ForEach(in[1], [&](int64_t offset) {
      if (fold == ElementwiseOp::kCopy) {
        std::memcpy(static_cast<std::byte*>(out) + offset * size, from,
                    addressing.piece_size * size);
      } else {
        double* to = static_cast<double*>(out) + offset;
        std::transform(to, to + addressing.piece_size, reinterpret_cast<const double*>(from), to,
                       std::bind_front(Apply, fold));
      }
      from += addressing.piece_size * size;
    });
  };
  SPOTTER_RETURN_IF_ERROR(
      builder.Emit({updates, addressing.indices}, output, run, {.other = updates.size()}));
  return output;
}

struct Reduction {
  static Reduction Read(NodeReader& reader) {
    using enum ElementwiseOp;
    constexpr Reduction kAll[] = {{kCopy}, {kAdd}, {kMultiply}, {kMax}, {kMin}, {kAdd, true}};
    return kAll[reader.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"})];
  }

  absl::Status Emit(PlanBuilder& builder, Address address) const {
    const View& data = builder.Input(0);
    const View& updates = builder.Input(2);
    const Calculator calculate(builder);
    Calculator::Result result = Scatter(builder, fold, data, updates, address);
    if (averages) {
      const View one = ScalarView(data.type, 1);
      result = calculate(
          ElementwiseOp::kDivide, result,
          Scatter(builder, fold, one.Broadcast(data.shape), one.Broadcast(updates.shape), address));
      if (!IsFloat(data.type)) result = calculate(ElementwiseOp::kFloor, result);
    }
    return builder.SetOutput(calculate.Cast(result, data.type));
  }

  ElementwiseOp fold;
  bool averages = false;
};

}  // namespace

absl::StatusOr<View> GatherAlong(PlanBuilder& builder, const View& data, const View& indices,
                                 int64_t axis) {
  return EmitGather(builder, data, ByElement(builder, data, indices, axis));
}

absl::StatusOr<Operator> Gather(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given = reader.Int("axis", 0)](PlanBuilder& builder) -> absl::Status {
    View data = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, data.rank()));
    SPOTTER_ASSIGN_OR_RETURN(const View indices, AsIndices(builder, builder.Input(1)));
    const Shape before = Part(data.shape, 0, axis);
    const Shape after = Part(data.shape, axis + 1, data.rank());
    const Shape shape = Joined(Joined(before, indices.shape), after);
    const int64_t extent = data.shape[axis];
    if (indices.is_constant() && indices.size() == 1) {
      const int64_t index = *static_cast<const int64_t*>(indices.data());
      if (index < -extent || index >= extent)
        return Invalid("index ", index, " is outside an axis of ", extent);
      return builder.SetOutput(
          builder.Reshaped(data.Sliced(axis, index < 0 ? index + extent : index, 1), shape));
    }

    // The axes after `axis` are one piece if they lie row-major, and are walked otherwise.
    const Shape inner_strides = Part(data.strides, axis + 1, data.rank());
    const bool whole = View{data.type, after, inner_strides}.IsRowMajor();
    const Shape walked = whole ? Shape() : after;
    return builder.SetOutput(EmitGather(
        builder, data,
        Addressing{
            .indices = indices,
            .shape = shape,
            .piece_size = whole ? ElementCount(after) : 1,
            .pieces = Joined(Joined(before, indices.shape), walked),
            .index_strides = Joined(Joined(Shape(axis), indices.strides), Shape(walked.size())),
            .data_strides =
                Joined(Joined(Part(data.strides, 0, axis), Shape(indices.rank())), inner_strides),
            .extents = {extent},
            .indexed_strides = {data.strides[axis]}}));
  };
}

absl::StatusOr<Operator> GatherElements(NodeReader& reader, cpu::Isa /*isa*/) {
  return [given = reader.Int("axis", 0)](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, builder.Input(0).rank()));
    return builder.SetOutput(GatherAlong(builder, builder.Input(0), builder.Input(1), axis));
  };
}

absl::StatusOr<Operator> GatherND(NodeReader& reader, cpu::Isa /*isa*/) {
  return [batch = reader.Int("batch_dims", 0)](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const View data, builder.RowMajor(builder.Input(0)));
    return builder.SetOutput(
        EmitGather(builder, data, ByTuple(builder, data, builder.Input(1), batch)));
  };
}

absl::StatusOr<Operator> ScatterElements(NodeReader& reader, cpu::Isa /*isa*/) {
  return [reduction = Reduction::Read(reader),
          given = reader.Int("axis", 0)](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, builder.Input(0).rank()));
    return reduction.Emit(builder, [&](const View& output) {
      return ByElement(builder, output, builder.Input(1), axis);
    });
  };
}

absl::StatusOr<Operator> ScatterND(NodeReader& reader, cpu::Isa /*isa*/) {
  return [reduction = Reduction::Read(reader)](PlanBuilder& builder) {
    return reduction.Emit(
        builder, [&](const View& output) { return ByTuple(builder, output, builder.Input(1), 0); });
  };
}

}  // namespace spotter::operators
