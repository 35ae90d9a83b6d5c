#include "engine/detect/soundness.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

namespace spotter {
namespace {

// Scores in wider steps cannot be ranked or held to a threshold.
constexpr float kCoarsestScoreStep = 0.1f;

// For each value, the gap between the numbers that quantization lets it take, or 0.
std::vector<float> QuantizationSteps(const Graph& graph) {
  constexpr absl::string_view kKeepingValues[] = {"Cast",     "Concat",         "DequantizeLinear",
                                                  "Flatten",  "Gather",         "GatherElements",
                                                  "Identity", "QuantizeLinear", "Requantize",
                                                  "Reshape",  "Expand",         "GatherND",
                                                  "Pad",      "ReduceMax",      "Tile",
                                                  "TopK",     "Slice",          "Split",
                                                  "Squeeze",  "Transpose",      "Unsqueeze"};
  std::vector<float> steps(graph.values.size());
  for (const Node& node : graph.nodes) {
    float step = 0;
    if (std::ranges::find(kKeepingValues, node.op) != std::end(kKeepingValues)) {
      step = steps[node.inputs[0]];
      // Any one part may be the scores.
      if (node.op == "Concat") {
        for (const ValueId part : node.inputs) step = std::min(step, steps[part]);
      }
    }
    if (const HostTensor* scale = graph.Constant(node.input(1));
        node.op == "DequantizeLinear" && scale != nullptr && scale->size() == 1) {
      step = std::max(step, scale->Floats()[0]);
    }
    for (const ValueId output : node.outputs) {
      if (output == kNoValue) continue;
      const std::optional<Quantization>& codes = graph.values[output].quantization;
      steps[output] = std::max(step, codes ? codes->scale : 0);
    }
  }
  return steps;
}

absl::Status Broken(absl::string_view cause) {
  return absl::DataLossError(absl::StrCat("the model cannot work: ", cause));
}

bool IsNumber(float value) { return !std::isnan(value); }

absl::Status CheckScoreStep(float step) {
  if (step <= kCoarsestScoreStep) return absl::OkStatus();
  return Broken(absl::StrFormat(
      "its scores are quantized in steps of %.3g, as when they share a scale with the boxes; "
      "quantize it again with its last layers left in float, as spotter-model quantize does",
      step));
}

absl::Status CheckProbabilities(const Signature& model, const Field& scores, float step) {
  SPOTTER_RETURN_IF_ERROR(CheckScoreStep(step));
  if (AllOf(model.TableOf(scores), IsFraction)) return absl::OkStatus();
  return Invalid(
      "it gives scores outside 0 to 1: it lacks the final sigmoid, or has more than scores there");
}

}  // namespace

absl::Status CheckSound(const Signature& model, const Head& head) {
  if (head.classes > kMaxClasses)
    return Invalid("it has ", head.classes, " classes, past the limit of ", kMaxClasses);
  const std::vector<float> steps = QuantizationSteps(model.graph);
  for (const Node& node : model.graph.nodes) {
    if (node.op == "NonMaxSuppression")
      SPOTTER_RETURN_IF_ERROR(CheckScoreStep(steps[node.inputs[1]]));
  }
  // A sigmoid is never quite 0, unless it is rounded. A selection may be empty.
  bool can_score = std::ranges::any_of(steps, [](float step) { return step > 0; });
  for (const Branch& branch : head.branches) {
    const Scores& scores = branch.scores;
    const Field objectness = scores.objectness.value_or(scores.classes);
    for (const Field& field : {scores.classes, objectness, branch.boxes}) {
      if (!AllOf(model.TableOf(field), IsNumber))
        return Broken("it gives NaN, so its weights are damaged");
    }
    if (scores.form != Scores::Form::kProbabilities) {
      can_score = true;
      continue;
    }
    for (const Field& field : {scores.classes, objectness}) {
      SPOTTER_RETURN_IF_ERROR(
          CheckProbabilities(model, field, steps[model.graph.outputs[field.output]]));
    }
    const auto is_zero = [](float score) { return score == 0; };
    can_score |= scores.class_id || !(AllOf(model.TableOf(scores.classes), is_zero) ||
                                      AllOf(model.TableOf(objectness), is_zero));
  }
  if (can_score) return absl::OkStatus();
  return Broken("each of its scores is exactly 0, so its weights are damaged");
}

}  // namespace spotter
