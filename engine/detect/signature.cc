#include "engine/detect/signature.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/str_join.h>

namespace spotter {
namespace {

constexpr size_t kMaxListedOutputs = 16;

bool IsAmong(absl::string_view op, Signature::Operators operators) {
  return std::ranges::contains(operators, op);
}

std::optional<Field> FieldAt(const Signature& model, size_t output, int64_t stride,
                             int64_t anchors) {
  const Shape& shape = model.outputs[output].shape;
  const auto [height, width] = MapSize(model.canvas, stride);
  if (shape.size() == 4 && anchors == 1 && ElementCount(shape) > 0) {
    if (shape == Shape{1, shape[1], height, width})
      return Field::Whole(output, shape[1], /*transposed=*/true);
    if (shape == Shape{1, height, width, shape[3]}) return Field::Whole(output, shape[3]);
  }
  const std::optional<Field> field = model.FieldOf(output);
  return field && model.TableOf(*field).rows == height * width * anchors ? field : std::nullopt;
}

}  // namespace

bool Signature::HasInput(absl::string_view name) const {
  return std::ranges::any_of(graph.inputs, [&](const GraphInput& input) {
    return graph.values[input.value].name == name;
  });
}

std::optional<size_t> Signature::OutputNamed(absl::string_view name) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (graph.values[graph.outputs[i]].name == name) return i;
  }
  return std::nullopt;
}

std::string Signature::ListOutputs() const {
  std::vector<std::string> list;
  for (size_t i = 0; i < std::min(outputs.size(), kMaxListedOutputs); ++i)
    list.push_back(Quoted(graph.values[graph.outputs[i]].name) + " " + ToString(outputs[i].shape));
  if (list.size() < outputs.size()) list.emplace_back("...");
  return absl::StrJoin(list, ", ");
}

bool Signature::GraphHas(Operators operators) const {
  return std::ranges::any_of(graph.nodes,
                             [&](const Node& node) { return IsAmong(node.op, operators); });
}

bool Signature::TailHas(size_t output, Operators operators) const {
  std::vector<bool> in_tail(graph.values.size());
  in_tail[graph.outputs[output]] = true;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](ValueId v) { return v != kNoValue && in_tail[v]; }))
      continue;
    if (IsAmong(node.residual_order != Residual::kNone ? "Add" : node.op, operators)) return true;
    if (IsAmong(node.op, {"Conv", "ConvInteger", "ConvTranspose", "Gemm", "MatMul", "Shape"}))
      continue;
    // What computes a shape or a range is no part of it.
    const bool only_first = IsAmong(node.op, {"Expand", "Reshape", "Slice", "Split"});
    for (size_t i = 0; i < (only_first ? 1 : node.inputs.size()); ++i) {
      if (node.input(i) != kNoValue) in_tail[node.input(i)] = true;
    }
  }
  return false;
}

std::optional<Field> Signature::FieldOf(size_t output) const {
  const Shape& shape = outputs[output].shape;
  if (!(shape.size() == 2 || (shape.size() == 3 && shape[0] == 1)) || shape.back() == 0)
    return std::nullopt;
  return Field::Whole(output, shape.back());
}

std::optional<Field> Signature::FindField(int64_t rows, int64_t columns) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<Field> field = FieldOf(i);
    if (field && field->columns == columns && TableOf(*field).rows == rows) return field;
  }
  return std::nullopt;
}

Scores::Form Signature::FormOf(const Field& scores) const {
  return AllOf(TableOf(scores), IsFraction) ? Scores::Form::kProbabilities : Scores::Form::kLogits;
}

Scores::Form Signature::FormOf(const std::vector<Level>& levels, size_t field) const {
  for (const Level& level : levels) {
    if (FormOf(level.fields[field]) == Scores::Form::kLogits) return Scores::Form::kLogits;
  }
  return Scores::Form::kProbabilities;
}

std::optional<Grid> Signature::FindGrid(int64_t rows, int64_t anchors) const {
  for (const Strides& strides : StrideChoices(settings().strides)) {
    Grid grid = Grid::Of(strides, anchors);
    if (grid.RowCount(canvas) == rows) return grid;
  }
  return std::nullopt;
}

std::vector<Signature::Level> Signature::FindLevels(const std::vector<Strides>& choices,
                                                    int64_t anchors) const {
  for (const Strides& strides : choices) {
    std::vector<Level> levels;
    std::vector<int> uses(outputs.size());
    for (const int64_t stride : strides) {
      levels.push_back({stride});
      for (size_t i = 0; i < outputs.size(); ++i) {
        const std::optional<Field> field = FieldAt(*this, i, stride, anchors);
        if (!field) continue;
        levels.back().fields.push_back(*field);
        ++uses[i];
      }
    }
    const auto is_like_the_first = [&](const Level& level) {
      return std::ranges::equal(level.fields, levels[0].fields, {}, &Field::columns,
                                &Field::columns);
    };
    if (std::ranges::count(uses, 1) == std::ssize(uses) &&
        std::ranges::all_of(levels, is_like_the_first))
      return levels;
  }
  return {};
}

}  // namespace spotter
