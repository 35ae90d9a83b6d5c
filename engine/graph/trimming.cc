#include "engine/graph/trimming.h"

#include <algorithm>
#include <numeric>

#include "engine/graph/node_reader.h"

namespace spotter {
namespace {

using Operators = std::initializer_list<absl::string_view>;

bool IsAmong(absl::string_view op, Operators operators) {
  return std::ranges::contains(operators, op);
}

bool ArePlain(const Origins& axes) { return std::ranges::all_of(axes, IsPlain); }

bool IsSideOfMap(const AxisOrigin& axis) {
  return axis.size() == 1 &&
         (axis[0].kind == Factor::Kind::kRows || axis[0].kind == Factor::Kind::kColumns);
}

// How a value depends on the picture's size.
struct Trace {
  bool depends() const { return !axes.empty() || indexes; }

  Origins axes;  // Empty if all are plain.
  // Its elements are positions along such an axis, and so mean nothing as numbers.
  std::optional<AxisOrigin> indexes;
  // A constant with a value for each cell has gone into it.
  bool knows_place = false;
};

// Follows the picture's rows and columns through the nodes. Each rule sets the traces of a node's
// outputs, or returns false. The survey has run every node whose shapes it knows, so their
// attributes and ranks are sound.
class Tracer {
 public:
  Tracer(const Graph& graph, const std::vector<SurveyedValue>& survey, size_t rows_axis)
      : graph_(graph),
        survey_(survey),
        traces_(survey.size()),
        sizes_{*survey[graph.inputs[0].value].shape, rows_axis, 1} {}

  std::optional<Trimming> Run() && {
    Origins picture = PlainAxes(sizes_.declared);
    const size_t rows = sizes_.rows_axis;
    if (picture[rows].empty() || picture[rows + 1].empty()) return std::nullopt;
    picture[rows][0].kind = Factor::Kind::kRows;
    picture[rows + 1][0].kind = Factor::Kind::kColumns;
    traces_[graph_.inputs[0].value].axes = std::move(picture);

    for (; index_ < graph_.nodes.size(); ++index_) {
      if (survey_[node().outputs[0]].constant != nullptr) continue;
      if (!TraceNode()) return std::nullopt;
      FreezeShapeArithmetic();
    }
    for (const ValueId value : graph_.outputs) {
      if (traces_[value].indexes || survey_[value].constant != nullptr) return std::nullopt;
    }
    return Trimming{std::move(sizes_), std::move(inputs_)};
  }

 private:
  const Node& node() const { return graph_.nodes[index_]; }
  NodeReader Attributes() const { return {graph_, node()}; }
  bool Has(size_t slot) const { return node().input(slot) != kNoValue; }
  const Trace& In(size_t slot) const { return Has(slot) ? traces_[node().inputs[slot]] : absent_; }
  const HostTensor* Constant(size_t slot) const {
    return Has(slot) ? survey_[node().inputs[slot]].constant.get() : nullptr;
  }
  const Shape& OutputShape(size_t output = 0) const {
    return *survey_[node().outputs[output]].shape;
  }
  Origins Axes(size_t slot) const {
    return In(slot).axes.empty() ? PlainAxes(*survey_[node().inputs[slot]].shape) : In(slot).axes;
  }
  size_t AxisAt(int64_t axis) const { return axis < 0 ? axis + Axes(0).size() : axis; }

  bool DependsFrom(size_t first_slot) const {
    for (size_t slot = first_slot; slot < node().inputs.size(); ++slot) {
      if (In(slot).depends()) return true;
    }
    return false;
  }

  bool ShapesAreKnown() const {
    const auto is_known = [&](ValueId value) {
      return value == kNoValue || survey_[value].shape.has_value();
    };
    return std::ranges::all_of(node().inputs, is_known) &&
           std::ranges::all_of(node().outputs, is_known) && ElementCount(OutputShape()) > 0;
  }

  bool Set(std::optional<Origins> axes, size_t output = 0) {
    if (!axes || ShapeAfter(*axes, {0, 0}) != OutputShape(output)) return false;
    if (!ArePlain(*axes)) traces_[node().outputs[output]].axes = *std::move(axes);
    return true;
  }

  bool TraceNode() {
    if (!DependsFrom(0)) return true;
    bool has_indexes = false;
    bool knows_place = false;
    for (size_t slot = 0; slot < node().inputs.size(); ++slot) {
      has_indexes |= In(slot).indexes.has_value();
      knows_place |= In(slot).knows_place;
    }
    if (has_indexes) return UseIndexes();
    if (node().op == "NonZero") return Axes(0).size() == 1 && SetIndexes(0, Axes(0)[0]);
    // That is a position embedding. The layers have learnt where the picture lies on the canvas.
    if (knows_place &&
        IsAmong(node().op, {"Conv", "ConvInteger", "ConvTranspose", "MatMul", "MatMulInteger"}))
      return false;
    for (const ValueId output : node().outputs) traces_[output].knows_place = knows_place;
    return ShapesAreKnown() && ApplyRule();
  }

  bool ApplyRule() {
    const std::string& op = node().op;
    if (op == "Conv") return Convolve();
    if (op == "Concat") return Concatenate();
    if (op == "MatMul" || op == "MatMulInteger") return Multiply();
    if (IsAmong(op, {"Add",   "And",         "Div",   "Equal", "Greater", "GreaterOrEqual",
                     "Less",  "LessOrEqual", "Max",   "Mean",  "Min",     "Mod",
                     "Mul",   "Or",          "PRelu", "Pow",   "Sub",     "Sum",
                     "Where", "Xor"}))
      return Broadcast();
    if (DependsFrom(1)) return false;

    if (IsAmong(op, {"AveragePool", "ConvInteger", "MaxPool"}))
      return node().outputs.size() == 1 && Set(Windowed());
    if (op == "ConvTranspose") return Spread();
    if (IsAmong(op, {"DepthToSpace", "SpaceToDepth"})) return Set(Scaled());
    if (IsAmong(op, {"Resize", "Upsample"})) return Resize();
    if (IsAmong(op, {"Flatten", "Reshape", "Squeeze", "Unsqueeze"})) return Regroup();
    if (IsAmong(op, {"ArgMax", "ArgMin"})) return Reduce({Attributes().Int("axis", 0)}, false);
    if (IsAmong(op, {"GlobalAveragePool", "GlobalMaxPool"}))
      return IsPlain(Axes(0)[0]) && IsPlain(Axes(0)[1]);
    if (op.starts_with("Reduce")) {
      // A sum over cells would be smaller for each that is cut.
      return Reduce(Has(1) ? Integers(1) : Attributes().Find<Shape>("axes").value_or(Shape()),
                    IsAmong(op, {"ReduceMax", "ReduceMean", "ReduceMin"}));
    }
    if (op == "Gather") return GatherPlain();
    if (op == "Pad") return Pad();
    if (op == "Slice") return Slice();
    if (op == "TopK") return ChooseBest();
    if (op == "Transpose") return Transpose();
    return IsAmong(op, {"BatchNormalization", "DequantizeLinear", "DynamicQuantizeLinear",
                        "GroupNormalization", "InstanceNormalization", "LayerNormalization",
                        "LogSoftmax", "QuantizeLinear", "Softmax", "Split", "StandardizeGroups"})
               ? KeepCells()
               : IsFunctionOfEachElement(op) && Set(Axes(0));
  }

  static bool IsFunctionOfEachElement(absl::string_view op) {
    return IsAmong(op, {"Abs",  "Cast",        "Ceil",      "Clip",    "Cos",        "Elu",
                        "Erf",  "Exp",         "Floor",     "Gelu",    "Identity",   "LeakyRelu",
                        "Log",  "HardSigmoid", "HardSwish", "Mish",    "Neg",        "Not",
                        "Relu", "Reciprocal",  "Round",     "Sigmoid", "Requantize", "Sign",
                        "Sin",  "Softplus",    "Sqrt",      "Swish",   "Tanh"});
  }

  Shape Integers(size_t slot) const {
    return Constant(slot) != nullptr ? Constant(slot)->Integers() : Shape();
  }

  // Maps

  // A side of a map, with another extent and stride. With a single cell, it could not be told from
  // an axis that broadcasts.
  bool MoveSide(AxisOrigin& axis, int64_t extent, int64_t coarser, int64_t finer = 1) {
    if (IsPlain(axis)) {
      axis = PlainAxis(extent);
      return true;
    }
    if (!IsSideOfMap(axis) || extent < 2 || axis[0].stride * coarser % finer != 0) return false;
    axis[0].extent = extent;
    axis[0].stride = axis[0].stride * coarser / finer;
    const size_t rows = sizes_.rows_axis;
    if (std::gcd(sizes_.declared[rows], sizes_.declared[rows + 1]) % axis[0].stride != 0)
      return false;
    sizes_.multiple = std::lcm(sizes_.multiple, axis[0].stride);
    return true;
  }

  // The input's axes with the output's batch and channels.
  std::optional<Origins> WithOutputChannels() const {
    Origins axes = Axes(0);
    if (axes.size() != OutputShape().size() || !IsPlain(axes[0]) || !IsPlain(axes[1]))
      return std::nullopt;
    for (const size_t axis : {0, 1}) axes[axis] = PlainAxis(OutputShape()[axis]);
    return axes;
  }

  std::optional<Origins> Windowed() {
    std::optional<Origins> axes = WithOutputChannels();
    if (!axes) return std::nullopt;
    NodeReader reader = Attributes();
    const WindowRule rule = WindowRule::Read(reader);
    const bool pads = rule.pads_same() || rule.pads != Shape(rule.pads.size());
    for (size_t i = 2; i < axes->size(); ++i) {
      AxisOrigin& axis = (*axes)[i];
      const int64_t stride = i - 2 < rule.strides.size() ? rule.strides[i - 2] : 1;
      const bool is_pointwise =
          !pads && stride == 1 && ExtentAfter(axis, {0, 0}) == OutputShape()[i];
      if (!is_pointwise && !MoveSide(axis, OutputShape()[i], stride)) return std::nullopt;
    }
    return axes;
  }

  bool Convolve() {
    for (size_t slot = 1; slot < node().inputs.size(); ++slot) {
      if (slot != Node::kResidualInput && In(slot).depends()) return false;
    }
    const std::optional<Origins> axes = Windowed();
    if (!axes || !Has(Node::kResidualInput)) return Set(axes);
    return Meet(Node::kResidualInput, *axes) && Set(axes);
  }

  bool Spread() {
    std::optional<Origins> axes = WithOutputChannels();
    if (!axes || node().attributes.contains("output_shape")) return false;
    const Shape strides = Attributes().Ints("strides", Shape(axes->size() - 2, 1));
    for (size_t i = 2; i < axes->size(); ++i) {
      if (!MoveSide((*axes)[i], OutputShape()[i], 1, strides[i - 2])) return false;
    }
    return Set(axes);
  }

  // Each side of a map is multiplied or divided by a whole number.
  std::optional<Origins> Scaled() {
    Origins axes = Axes(0);
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t from = ExtentAfter(axes[i], {0, 0});
      const int64_t to = OutputShape()[i];
      if (!IsPlain(axes[i]) && from % to != 0 && to % from != 0) return std::nullopt;
      if (!MoveSide(axes[i], to, CeilDiv(from, to), CeilDiv(to, from))) return std::nullopt;
    }
    return axes;
  }

  bool Resize() {
    constexpr size_t kSizes = 3;
    // These sample other places when the map is smaller.
    if (IsAmong(Attributes().Text("coordinate_transformation_mode", ""),
                {"align_corners", "tf_crop_and_resize"}))
      return false;
    const std::optional<Origins> axes = Scaled();
    if (axes && !Integers(kSizes).empty()) {
      if (node().attributes.contains("axes")) return false;
      inputs_[{index_, kSizes}] = {*axes};
    }
    return Set(axes);
  }

  bool Pad() {
    Origins axes = Axes(0);
    for (size_t i = 0; i < axes.size(); ++i) {
      if (!MoveSide(axes[i], OutputShape()[i], 1)) return false;
    }
    return Set(axes);
  }

  // It may take every nth cell of a whole side, as the stem of YOLOX does.
  bool Slice() {
    const Shape starts = Integers(1);
    const Shape named = Integers(3);
    const Shape steps = Integers(4);
    Origins axes = Axes(0);
    for (size_t i = 0; i < steps.size(); ++i) {
      if (steps[i] <= 0) return false;
      const size_t at = named.empty() ? i : AxisAt(named[i]);
      if (steps[i] == 1 || IsPlain(axes[at])) continue;
      const int64_t whole = ExtentAfter(axes[at], {0, 0});
      const int64_t left = OutputShape()[at];
      if (starts.size() != steps.size() || starts[i] < 0 || whole % steps[i] != 0 ||
          whole / steps[i] != left || !MoveSide(axes[at], left, steps[i]))
        return false;
    }
    return KeepCells(axes);
  }

  // Axes

  // For operators that may change only the extents of plain axes.
  bool KeepCells() { return KeepCells(Axes(0)); }

  bool KeepCells(const Origins& from) {
    for (size_t output = 0; output < node().outputs.size(); ++output) {
      const Shape& shape = OutputShape(output);
      if (shape.empty()) continue;
      Origins axes = from;
      for (size_t i = 0; i < std::min(axes.size(), shape.size()); ++i) {
        if (IsPlain(axes[i])) axes[i] = PlainAxis(shape[i]);
      }
      if (!Set(axes, output)) return false;
    }
    return true;
  }

  bool Regroup() {
    // That would also drop a side of the map that has shrunk to one cell.
    if (node().op == "Squeeze" && Integers(1).empty() &&
        Attributes().Find<Shape>("axes").value_or(Shape()).empty())
      return false;
    const std::optional<Origins> axes = Regrouped(Axes(0), OutputShape());
    if (axes && node().op == "Reshape") inputs_[{index_, 1}] = {*axes};
    return Set(axes);
  }

  bool Transpose() {
    const Origins from = Axes(0);
    Origins axes(from.rbegin(), from.rend());
    if (const std::optional<Shape> order = Attributes().Find<Shape>("perm")) {
      for (size_t i = 0; i < axes.size(); ++i) axes[i] = from[(*order)[i]];
    }
    return Set(axes);
  }

  bool Reduce(const Shape& named, bool may_take_cells) {
    std::vector<bool> is_reduced(Axes(0).size());
    for (const int64_t axis : named) is_reduced[AxisAt(axis)] = true;
    const bool keeps_rank = OutputShape().size() == is_reduced.size();
    const Origins from = Axes(0);
    Origins axes;
    for (size_t i = 0; i < from.size(); ++i) {
      if (is_reduced[i] && !IsPlain(from[i]) && !may_take_cells) return false;
      if (keeps_rank || !is_reduced[i]) axes.push_back(is_reduced[i] ? AxisOrigin() : from[i]);
    }
    return Set(axes);
  }

  bool GatherPlain() {
    Origins axes = Axes(0);
    const auto axis = axes.begin() + static_cast<int64_t>(AxisAt(Attributes().Int("axis", 0)));
    if (!IsPlain(*axis)) return false;
    const Origins chosen = Axes(1);
    axes.insert(axes.erase(axis), chosen.begin(), chosen.end());
    return Set(axes);
  }

  // Several operands

  // An operand that broadcasts to `axes` must have the same cells. A constant is cropped to them.
  bool Meet(size_t slot, const Origins& axes) {
    Origins own = Axes(slot);
    if (own.size() > axes.size()) return false;
    for (size_t i = 0; i < own.size(); ++i) {
      const AxisOrigin& wanted = axes[axes.size() - own.size() + i];
      if (own[i].empty() || own[i] == wanted) continue;
      if (Constant(slot) == nullptr) return false;
      own[i] = wanted;
    }
    if (Constant(slot) == nullptr || ArePlain(own)) return true;
    if (ShapeAfter(own, {0, 0}) != Constant(slot)->shape()) return false;
    inputs_[{index_, slot}] = {own, survey_[node().inputs[slot]].constant};
    traces_[node().outputs[0]].knows_place = true;
    return true;
  }

  // The output's axes, of which each that is not plain is taken from some operand.
  Origins AxesOfOperands() const {
    Origins axes = PlainAxes(OutputShape());
    for (size_t slot = 0; slot < node().inputs.size(); ++slot) {
      const Origins& own = In(slot).axes;
      for (size_t i = 0; i < own.size(); ++i) {
        if (!IsPlain(own[i])) axes[axes.size() - own.size() + i] = own[i];
      }
    }
    return axes;
  }

  bool Broadcast() {
    const Origins axes = AxesOfOperands();
    for (size_t slot = 0; slot < node().inputs.size(); ++slot) {
      if (!Meet(slot, axes)) return false;
    }
    return Set(axes);
  }

  bool Concatenate() {
    const size_t along = AxisAt(Attributes().Int("axis", 0));
    Origins axes = AxesOfOperands();
    Origins parts;
    for (size_t slot = 0; slot < node().inputs.size(); ++slot) {
      axes[along] = parts.emplace_back(Axes(slot)[along]);
      if (!Meet(slot, axes)) return false;
    }
    const std::optional<AxisOrigin> whole = Joined(std::move(parts));
    if (!whole) return false;
    axes[along] = *whole;
    return Set(axes);
  }

  bool Multiply() {
    if (DependsFrom(2)) return false;
    Origins axes = Axes(0);
    // Weights that were packed are no longer an input.
    if (!Has(1) || (!In(1).depends() && Axes(1).size() == 2)) {
      if (!IsPlain(axes.back()) || OutputShape().empty()) return false;
      axes.back() = PlainAxis(OutputShape().back());
      return Set(axes);
    }
    const Origins right = Axes(1);
    const size_t rank = axes.size();
    if (rank < 2 || right.size() != rank || axes.back() != right[rank - 2] ||
        !std::equal(axes.begin(), axes.end() - 2, right.begin()))
      return false;
    axes.back() = right.back();
    return Set(axes);
  }

  // Selections

  bool SetIndexes(size_t output, AxisOrigin axis) {
    traces_[node().outputs[output]].indexes = std::move(axis);
    return true;
  }

  // The axis of the first input, if no other depends on the picture's size.
  std::optional<AxisOrigin> OnlyCellsAlong(int64_t given) const {
    Origins others = In(0).axes;
    const int64_t axis = given < 0 ? given + std::ssize(others) : given;
    if (axis < 0 || axis >= std::ssize(others)) return std::nullopt;
    const AxisOrigin cells = std::exchange(others[axis], {});
    return ArePlain(others) ? std::optional(cells) : std::nullopt;
  }

  bool ChooseBest() {
    const int64_t axis = Attributes().Int("axis", -1);
    if (IsPlain(Axes(0)[AxisAt(axis)])) return KeepCells();
    const std::optional<AxisOrigin> cells = OnlyCellsAlong(axis);
    return cells && (node().outputs.size() == 1 || SetIndexes(1, *cells));
  }

  // Positions of cells may be moved about, and may pick from the axis that they came from.
  bool UseIndexes() {
    const bool gathers = IsAmong(node().op, {"Gather", "GatherElements", "GatherND"});
    if (In(0).indexes) {
      return !DependsFrom(1) &&
             (gathers || IsAmong(node().op, {"Expand", "Flatten", "Identity", "Reshape", "Squeeze",
                                             "Tile", "Transpose", "Unsqueeze"})) &&
             SetIndexes(0, *In(0).indexes);
    }
    return gathers && Attributes().Int("batch_dims", 0) == 0 &&
           OnlyCellsAlong(Attributes().Int("axis", 0)) == In(1).indexes;
  }

  // What a graph computes from shapes keeps its value, as it would in a simplified export.
  void FreezeShapeArithmetic() {
    for (size_t slot = 0; slot < node().inputs.size(); ++slot) {
      if (Constant(slot) == nullptr || graph_.Constant(node().inputs[slot]) != nullptr) continue;
      inputs_.try_emplace({index_, slot}, SizedInput{{}, survey_[node().inputs[slot]].constant});
    }
  }

  const Graph& graph_;
  const std::vector<SurveyedValue>& survey_;
  std::vector<Trace> traces_;  // By value.
  const Trace absent_;
  TrimmedSizes sizes_;
  SizedInputs inputs_;
  size_t index_ = 0;  // Of the node that is being traced.
};

}  // namespace

HostTensor SizedInput::After(Extent cut) const {
  return whole != nullptr ? CroppedAfter(*whole, axes, cut) : HostTensor::Of(ShapeAfter(axes, cut));
}

std::optional<Extent> TrimmedSizes::CutTo(const Shape& shape) const {
  if (shape.size() != declared.size()) return std::nullopt;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_side = axis == rows_axis || axis == rows_axis + 1;
    const bool is_part = shape[axis] > 0 && shape[axis] < declared[axis];
    if (shape[axis] != declared[axis] && !(is_side && is_part && shape[axis] % multiple == 0))
      return std::nullopt;
  }
  return Extent{declared[rows_axis] - shape[rows_axis],
                declared[rows_axis + 1] - shape[rows_axis + 1]};
}

std::optional<Trimming> FindTrimming(const Graph& graph, const std::vector<SurveyedValue>& survey,
                                     size_t rows_axis) {
  return Tracer(graph, survey, rows_axis).Run();
}

}  // namespace spotter
