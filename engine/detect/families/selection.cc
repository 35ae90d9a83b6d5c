#include "engine/detect/families/selection.h"

#include <cmath>

namespace spotter {
namespace {

// A graph that ranks all classes of all boxes as one list gets each class back as a remainder.
std::optional<int64_t> DivisorOfRanks(const Graph& graph) {
  std::vector<bool> is_rank(graph.values.size());
  std::optional<int64_t> divisor;
  for (const Node& node : graph.nodes) {
    if (node.op == "TopK" && node.outputs.size() == 2 && node.outputs[1] != kNoValue) {
      is_rank[node.outputs[1]] = true;
      divisor.reset();
    }
    if (node.input(0) == kNoValue || !is_rank[node.input(0)]) continue;
    if (node.op == "Cast") is_rank[node.outputs[0]] = true;
    const HostTensor* constant = graph.Constant(node.input(1));
    if ((node.op == "Mod" || node.op == "Div") && constant != nullptr && constant->size() == 1)
      divisor = constant->Integers()[0];
  }
  return divisor >= 1 && divisor <= kMaxClasses ? divisor : std::nullopt;
}

}  // namespace

bool HoldsWholeNumbers(const Signature& model, const Field& column) {
  return AllOf(model.TableOf(column), [](float value) { return value == std::floor(value); });
}

bool HoldsFractions(const Signature& model, const Field& boxes) {
  const Table table = model.TableOf(boxes);
  return AllOf(table, [](float value) { return std::abs(value) <= 2; }) &&
         !AllOf(table, [](float value) { return value == std::floor(value); });
}

Scores SelectedScores(const Field& rows) {
  return {.classes = rows.Columns(4, 1), .class_id = rows.Columns(5, 1)};
}

absl::StatusOr<int64_t> CountSelectedClasses(const Signature& model) {
  if (const std::optional<int64_t> classes = DivisorOfRanks(model.graph)) return *classes;
  if (model.description.labels) return std::ssize(*model.description.labels);
  return Invalid("it does not say how many classes it has; list them with --labels");
}

absl::StatusOr<Head> MatchSelectionByNames(const Signature& model, absl::string_view expected) {
  const std::optional<size_t> labels = model.OutputNamed("labels");
  const std::optional<size_t> scores = model.OutputNamed("scores");
  const std::optional<size_t> output = model.OutputNamed(scores ? "boxes" : "dets");
  const std::optional<Field> rows = output ? model.FieldOf(*output) : std::nullopt;
  const auto has_one_for_each_row = [&](size_t list) {
    return ElementCount(model.outputs[list].shape) == model.TableOf(*rows).rows;
  };
  if (!labels || !rows || rows->columns != (scores ? 4 : 5) || !has_one_for_each_row(*labels) ||
      (scores && !has_one_for_each_row(*scores)))
    return Unlike(expected);
  SPOTTER_ASSIGN_OR_RETURN(const int64_t classes, CountSelectedClasses(model));
  const Field boxes = rows->Columns(0, 4);
  const BoxCoding coding = model.settings().boxes.value_or(
      HoldsFractions(model, boxes) ? BoxCoding::kCornerFractions : BoxCoding::kCornerPixels);
  return Head{
      .classes = classes,
      .branches = {{.scores = {.classes = scores ? Field::Whole(*scores, 1) : rows->Columns(4, 1),
                               .class_id = Field::Whole(*labels, 1)},
                    .boxes = boxes,
                    .locate = Finished(coding)}},
      .reading = absl::StrCat("selected boxes, as ", ToString(coding))};
}

}  // namespace spotter
