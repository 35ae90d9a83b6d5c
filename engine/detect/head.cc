#include "engine/detect/head.h"

#include <algorithm>
#include <cmath>

namespace spotter {
namespace {

// A graph that selects its boxes may have had none to show at load.
absl::Status CheckSelection(const Scores& scores, std::span<const Output> outputs) {
  if (!scores.class_id ||
      (AllOf(scores.class_id->In(outputs), [](float id) { return id == std::floor(id); }) &&
       AllOf(scores.classes.In(outputs), [](float score) { return score <= 1; }))) {
    return absl::OkStatus();
  }
  return absl::InternalError("the model's rows are not a box, a score and a class, in that order");
}

bool IsSpeckInCorner(const Detection& found) {
  const Box& box = found.box;
  return std::max({box.x_min, box.y_min, box.x_max, box.y_max}) <= 2 && box.x_max > 0;
}

}  // namespace

absl::Status Branch::CheckRows(std::span<const Output> outputs, Extent canvas) const {
  const int64_t rows = grid ? grid->RowCount(canvas)
                            : scores.classes.PlaceIn(outputs[scores.classes.output].shape).rows;
  for (const std::optional<Field>& field :
       {std::optional(scores.classes), scores.objectness, scores.class_id, {boxes}, landmarks}) {
    if (field && ElementCount(outputs[field->output].shape) != rows * field->all_columns) {
      return absl::InternalError(absl::StrCat("the model gave an output of ",
                                              ToString(outputs[field->output].shape), ", where ",
                                              rows, " boxes were expected"));
    }
  }
  return absl::OkStatus();
}

absl::Status Head::Decode(const HeadInput& input, float min_score,
                          std::vector<Detection>& candidates) const {
  std::vector<ScoredRow> rows;
  std::vector<Prediction> predictions;
  for (const Branch& branch : branches) {
    SPOTTER_RETURN_IF_ERROR(branch.CheckRows(input.outputs, input.canvas));
    SPOTTER_RETURN_IF_ERROR(CheckSelection(branch.scores, input.outputs));
    rows.clear();
    predictions.clear();
    FindScoredRows(branch.scores, input.outputs, min_score, rows);
    if (rows.empty()) continue;
    const Table boxes = branch.boxes.In(input.outputs);
    for (const auto& [row, score, class_id] : rows) {
      // Rows of class -1 fill up the outputs of some exports.
      if (class_id < 0) continue;
      if (class_id >= classes) {
        return absl::InternalError(
            absl::StrCat("the model gave class ", class_id, ", but has only ", classes, " labels"));
      }
      candidates.push_back({.score = score, .class_id = class_id});
      predictions.push_back({boxes[row],
                             branch.landmarks ? branch.landmarks->In(input.outputs)[row] : Row(),
                             branch.AnchorOf(row, input.canvas)});
    }
    SPOTTER_RETURN_IF_ERROR(branch.locate.Locate(predictions, input.canvas, input.isa,
                                                 input.context,
                                                 std::span(candidates).last(predictions.size())));
    if (branch.scores.class_id && !predictions.empty() &&
        std::ranges::all_of(std::span(candidates).last(predictions.size()), IsSpeckInCorner)) {
      return absl::InternalError(
          "the model's boxes are fractions of its input; give `boxes` with --config");
    }
  }
  return absl::OkStatus();
}

}  // namespace spotter
