// The part of Network that fits a graph of a fixed size to smaller pictures.

#include <algorithm>

#include "engine/runtime/network.h"

namespace spotter {
namespace {

// Reads the value that the file gives and the picture. Its result is constant, so it adds no step.
Operator FitToPicture(const TrimmedSizes& sizes, SizedInput input) {
  return [sizes, input = std::move(input)](PlanBuilder& builder) {
    const std::optional<Extent> cut = sizes.CutTo(builder.Input(1).shape);
    const bool is_whole = !cut || *cut == Extent{0, 0};
    return builder.SetOutput(is_whole ? builder.Input(0) : ConstantView(input.After(*cut)));
  };
}

}  // namespace

absl::StatusOr<std::vector<SurveyedValue>> Network::Survey(
    const std::vector<TensorDesc>& inputs) const {
  SPOTTER_RETURN_IF_ERROR(CheckInputs(inputs));
  cpu::Context folding;
  PlanBuilder builder(graph_, isa_, limits_, folding);
  SPOTTER_ASSIGN_OR_RETURN(const Tail tail, LowerAll(inputs, builder));
  std::vector<SurveyedValue> survey(graph_.values.size());
  for (ValueId value = 0; value < std::ssize(survey); ++value) {
    const View& view = builder.Find(value);
    if (tail.makes[value] || view.type == DataType::kNone) continue;
    survey[value] = {view.shape, graph_.values[value].constant};
    if (view.is_constant() && survey[value].constant == nullptr) {
      SPOTTER_ASSIGN_OR_RETURN(survey[value].constant, builder.Evaluate(view));
    }
  }
  return survey;
}

void Network::AllowTrimming(size_t rows_axis) {
  if (graph_.inputs.size() != 1) return;
  const GraphInput& picture = graph_.inputs[0];
  TensorDesc one_picture = {picture.type, picture.shape};
  if (one_picture.shape[0] == kFreeExtent) one_picture.shape[0] = 1;
  if (std::ranges::count(one_picture.shape, kFreeExtent) != 0) return;
  // Whoever runs a graph that fails here will be told why.
  const absl::StatusOr<std::vector<SurveyedValue>> survey = Survey({one_picture});
  std::optional<Trimming> trimming =
      survey.ok() ? FindTrimming(graph_, *survey, rows_axis) : std::nullopt;
  if (!trimming) return;

  std::vector<Node> nodes = std::exchange(graph_.nodes, {});
  std::vector<Operator> operators = std::exchange(operators_, {});
  auto sized = trimming->inputs.begin();
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (; sized != trimming->inputs.end() && sized->first.first == i; ++sized) {
      ValueId& input = nodes[i].inputs[sized->first.second];
      const ValueId fitted = graph_.AddValue({graph_.values[input].name});
      graph_.nodes.push_back({nodes[i].name, "FitToPicture", {input, picture.value}, {fitted}});
      operators_.push_back(FitToPicture(trimming->sizes, std::move(sized->second)));
      input = fitted;
    }
    graph_.nodes.push_back(std::move(nodes[i]));
    operators_.push_back(std::move(operators[i]));
  }
  trimmed_sizes_ = std::move(trimming->sizes);
}

}  // namespace spotter
