// Operators that find the positions of some elements.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/runtime/operators/factories.h"
#include "kernels/element_type.h"

namespace spotter::operators {
namespace {

struct Ranking {
  int64_t count = 1;
  bool largest = true;
  bool last_wins = false;  // A tie.
};

// A total order, as sorting needs one: NaN is above all else.
template <typename T>
bool Exceeds(T a, T b) {
  if constexpr (kIsShortFloat<T>) {
    return Exceeds(static_cast<float>(a), static_cast<float>(b));
  } else {
    return a > b || (std::isnan(a) && !std::isnan(b));
  }
}

template <typename T>
void RankLine(const Ranking& ranking, const T* values, int64_t length, cpu::Buffer& scratch,
              int64_t* best) {
  const auto beats = [&](T a, T b) { return ranking.largest ? Exceeds(a, b) : Exceeds(b, a); };
  if (ranking.count == 1) {
    int64_t leader = 0;
    T lead = values[0];
    for (int64_t i = 1; i < length; ++i) {
      if (ranking.last_wins ? !beats(lead, values[i]) : beats(values[i], lead))
        lead = values[leader = i];
    }
    *best = leader;
    return;
  }
  auto* all = scratch.Reserve<int32_t>(length);
  std::iota(all, all + length, 0);
  std::partial_sort(all, all + ranking.count, all + length, [&](int32_t a, int32_t b) {
    return beats(values[a], values[b]) || (!beats(values[b], values[a]) && a < b);
  });
  std::copy_n(all, ranking.count, best);
}

// The positions along `axis` of the best elements, best first.
absl::StatusOr<View> Rank(PlanBuilder& builder, int64_t axis, const Ranking& ranking) {
  const View& input = builder.Input(0);
  if (ranking.count < 0 || ranking.count > input.shape[axis])
    return Invalid("it cannot choose ", ranking.count, " of ", input.shape[axis], " elements");
  SPOTTER_ASSIGN_OR_RETURN(const LineView lines, Calculator(builder).Lines(input, {axis}, true));
  Shape shape = input.shape;
  shape[axis] = ranking.count;
  SPOTTER_ASSIGN_OR_RETURN(const View output,
                           builder.NewTemporary(DataType::kS64, shape, [&](const Shape&) {
                             return lines.StridesFor(shape);
                           }));
  const auto run = [=](cpu::Context& context, const Step::Inputs& in, void* out) {
    WithElementType(lines.view.type, [&]<typename T>(T) {
      context.ParallelRanges(
          lines.outer, lines.length, [&](int64_t begin, int64_t end, cpu::Buffer& scratch) {
            for (int64_t line = begin; line < end; ++line) {
              RankLine(ranking, static_cast<const T*>(in[0]) + line * lines.length, lines.length,
                       scratch, static_cast<int64_t*>(out) + line * ranking.count);
            }
          });
    });
    return absl::OkStatus();
  };
  SPOTTER_RETURN_IF_ERROR(builder.Emit({lines.view}, output, run, {.other = input.size()}));
  return output;
}

// Along each of the two axes, from low to high.
struct Corners {
  Corners(const float* box, bool centred) {
    for (const int axis : {0, 1}) {
      const float first = centred ? box[axis] - box[axis + 2] / 2 : box[axis];
      const float second = centred ? box[axis] + box[axis + 2] / 2 : box[axis + 2];
      low[axis] = std::min(first, second);
      high[axis] = std::max(first, second);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  bool Overlaps(const Corners& other, float most) const {
    float shared = 1;
    for (const int axis : {0, 1}) {
      shared *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0f);
    }
    return shared > 0 && shared / (area() + other.area() - shared) > most;
  }

  float low[2];
  float high[2];
};

struct Suppression {
  // The indices of the boxes that stay, best first.
  Shape Select(const float* boxes, const float* scores, int64_t count) const {
    Shape candidates;
    for (int64_t i = 0; i < count; ++i) {
      if (scores[i] > min_score) candidates.push_back(i);
    }
    std::ranges::stable_sort(candidates, std::greater(), [&](int64_t i) { return scores[i]; });
    Shape selected;
    std::vector<Corners> kept;
    for (const int64_t i : candidates) {
      if (std::ssize(selected) >= most_boxes) break;
      const Corners box(boxes + 4 * i, centred);
      const auto covers = [&](const Corners& other) { return box.Overlaps(other, max_overlap); };
      if (std::ranges::any_of(kept, covers)) continue;
      kept.push_back(box);
      selected.push_back(i);
    }
    return selected;
  }

  bool centred;
  int64_t most_boxes;
  float max_overlap;
  float min_score;
};

}  // namespace

absl::StatusOr<Operator> ArgExtreme(NodeReader& reader, cpu::Isa /*isa*/) {
  const Ranking ranking = {.largest = reader.node().op == "ArgMax",
                           .last_wins = reader.Int("select_last_index", 0) != 0};
  return [ranking, given = reader.Int("axis", 0),
          keeps = reader.Int("keepdims", 1) != 0](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, builder.Input(0).rank()));
    SPOTTER_ASSIGN_OR_RETURN(const View positions, Rank(builder, axis, ranking));
    Shape shape = positions.shape;
    if (!keeps) shape.erase(shape.begin() + axis);
    return builder.SetOutput(builder.Reshaped(positions, shape));
  };
}

absl::StatusOr<Operator> TopK(NodeReader& reader, cpu::Isa /*isa*/) {
  reader.Ignore("sorted");  // Any order will do where none is asked for.
  std::optional<Shape> attribute;
  if (const std::optional<int64_t> count = reader.Find<int64_t>("k")) attribute = Shape{*count};
  return [attribute, given = reader.Int("axis", -1),
          largest = reader.Int("largest", 1) != 0](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, builder.Input(0).rank()));
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> count, builder.Integers(1, attribute));
    if (!count || count->size() != 1) return Invalid("K must be one number");
    SPOTTER_ASSIGN_OR_RETURN(const View positions, Rank(builder, axis, {(*count)[0], largest}));
    if (builder.HasOutput(1)) SPOTTER_RETURN_IF_ERROR(builder.SetOutput(positions, 1));
    return builder.SetOutput(GatherAlong(builder, builder.Input(0), positions, axis));
  };
}

absl::StatusOr<Operator> NonZero(NodeReader& /*reader*/, cpu::Isa /*isa*/) {
  return [](PlanBuilder& builder) -> absl::Status {
    if (!builder.folding()) return NeedsValues();
    SPOTTER_ASSIGN_OR_RETURN(const View flags,
                             Calculator(builder).Cast(builder.Input(0), DataType::kBool));
    SPOTTER_ASSIGN_OR_RETURN(const auto tensor, builder.Evaluate(flags));
    const std::span<const bool> set(tensor->data<bool>(), tensor->size());
    const int64_t count = std::ranges::count(set, true);
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewTemporary(DataType::kS64, {flags.rank(), count}));
    SPOTTER_RETURN_IF_ERROR(builder.SetOutput(output));
    // It runs at once, so it may refer to what is here.
    return builder.Emit({}, output, [&](cpu::Context&, const Step::Inputs&, void* out) {
      auto* column = static_cast<int64_t*>(out);
      Shape index(flags.rank());
      for (const bool is_set : set) {
        for (int64_t axis = 0; is_set && axis < flags.rank(); ++axis)
          column[axis * count] = index[axis];
        column += is_set ? 1 : 0;
        Advance(index, flags.shape);
      }
      return absl::OkStatus();
    });
  };
}

absl::StatusOr<Operator> NonMaxSuppression(NodeReader& reader, cpu::Isa /*isa*/) {
  return [centred = reader.Int("center_point_box", 0) != 0](PlanBuilder& builder) -> absl::Status {
    const Shape& shape = builder.Input(1).shape;
    if (shape.size() != 3 || builder.Input(0).shape != Shape{shape[0], shape[2], 4} ||
        builder.Input(1).type != DataType::kF32) {
      return Invalid("boxes and scores are ", ToString(builder.Input(0).shape), " and ",
                     ToString(shape), ", but must be F32 [N,boxes,4] and [N,classes,boxes]");
    }
    if (!builder.folding()) return NeedsValues();
    SPOTTER_ASSIGN_OR_RETURN(const View boxes, builder.RowMajor(builder.Input(0)));
    SPOTTER_ASSIGN_OR_RETURN(const View scores, builder.RowMajor(builder.Input(1)));
    SPOTTER_ASSIGN_OR_RETURN(const double most_boxes, ReadScalar(builder, 2));
    SPOTTER_ASSIGN_OR_RETURN(const double max_overlap, ReadScalar(builder, 3));
    SPOTTER_ASSIGN_OR_RETURN(const double min_score, ReadScalar(builder, 4, -INFINITY));
    const int64_t count = shape[2];
    const Suppression suppression = {
        centred, std::clamp<int64_t>(ConvertElement<int64_t>(most_boxes), 0, count),
        static_cast<float>(max_overlap), static_cast<float>(min_score)};
    SPOTTER_RETURN_IF_ERROR(builder.Spend(scores.size() * (suppression.most_boxes + 1)));

    Shape rows;
    for (int64_t line = 0; line * count < scores.size(); ++line) {
      const int64_t picture = line / shape[1];
      for (const int64_t box :
           suppression.Select(static_cast<const float*>(boxes.data()) + picture * count * 4,
                              static_cast<const float*>(scores.data()) + line * count, count)) {
        rows.insert(rows.end(), {picture, line % shape[1], box});
      }
    }
    return builder.SetOutput(
        builder.Reshaped(ConstantView(HostTensor::Of(rows)), {std::ssize(rows) / 3, 3}));
  };
}

}  // namespace spotter::operators
