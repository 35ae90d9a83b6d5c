#include "engine/detect/head.h"

#include <algorithm>
#include <cmath>

namespace spotter {
namespace {

// The outputs were matched on one canvas and one picture, and may have changed since.
absl::Status CheckRows(const Branch& branch, const HeadInput& input) {
  const Scores& scores = branch.scores;
  const int64_t rows =
      branch.grid ? branch.grid->RowCount(input.canvas) : scores.classes.In(input.outputs).rows;
  for (const std::optional<Field>& field : {std::optional(scores.classes),
                                            scores.objectness,
                                            scores.class_id,
                                            {branch.boxes},
                                            branch.landmarks}) {
    if (field && ElementCount(input.outputs[field->output].shape) != rows * field->all_columns) {
      return absl::InternalError(absl::StrCat("the model gave an output of ",
                                              ToString(input.outputs[field->output].shape),
                                              ", where ", rows, " boxes were expected"));
    }
  }
  return absl::OkStatus();
}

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

// Offsets of `unit` pixels each from (x, y).
void AddLandmarks(const Row& offsets, float x, float y, float unit, Detection& found) {
  for (int64_t i = 0; i < offsets.size; i += 2)
    found.landmarks.push_back({x + offsets[i] * unit, y + offsets[i + 1] * unit});
}

float SoftmaxMean(const Row& row, int64_t first, int64_t bins) {
  float highest = row[first];
  for (int64_t bin = 1; bin < bins; ++bin) highest = std::max(highest, row[first + bin]);
  float sum = 0;
  float moment = 0;
  for (int64_t bin = 0; bin < bins; ++bin) {
    const float weight = std::exp(row[first + bin] - highest);
    sum += weight;
    moment += weight * static_cast<float>(bin);
  }
  return moment / sum;
}

}  // namespace

absl::Status Head::Decode(const HeadInput& input, float min_score,
                          std::vector<Detection>& candidates) const {
  std::vector<ScoredRow> rows;
  std::vector<Prediction> predictions;
  for (const Branch& branch : branches) {
    SPOTTER_RETURN_IF_ERROR(CheckRows(branch, input));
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
                             branch.grid ? branch.grid->CellAt(row, input.canvas) : Cell()});
    }
    SPOTTER_RETURN_IF_ERROR(
        branch.locate(input, predictions, std::span(candidates).last(predictions.size())));
    if (branch.scores.class_id && !predictions.empty() &&
        std::ranges::all_of(std::span(candidates).last(predictions.size()), IsSpeckInCorner)) {
      return absl::InternalError(
          "the model's boxes are fractions of its input; give `boxes` with --config");
    }
  }
  return absl::OkStatus();
}

Locator Finished(BoxCoding coding, int64_t landmark_columns) {
  return OneByOne([=](const Prediction& prediction, Extent canvas, Detection& found) {
    found.box = DecodeBox(coding, prediction.box, canvas);
    const Extent unit = UnitOf(coding, canvas);
    const Row& points = prediction.landmarks;
    for (int64_t i = 0; i < points.size; i += landmark_columns) {
      found.landmarks.push_back({points[i] * static_cast<float>(unit.width),
                                 points[i + 1] * static_cast<float>(unit.height)});
      if (landmark_columns == 3) found.landmarks.back().score = points[i + 2];
    }
  });
}

Locator CellOffsets() {
  return OneByOne([](const Prediction& prediction, Extent /*canvas*/, Detection& found) {
    const auto& [box, landmarks, cell] = prediction;
    found.box = BoxAround((box[0] + cell.x) * cell.stride, (box[1] + cell.y) * cell.stride,
                          std::exp(box[2]) * cell.stride, std::exp(box[3]) * cell.stride);
    AddLandmarks(landmarks, cell.x * cell.stride, cell.y * cell.stride, cell.stride, found);
  });
}

Locator Distances(float centre, bool in_strides) {
  return OneByOne([=](const Prediction& prediction, Extent /*canvas*/, Detection& found) {
    const Cell& cell = prediction.cell;
    const float x = (cell.x + centre) * cell.stride;
    const float y = (cell.y + centre) * cell.stride;
    const float unit = in_strides ? cell.stride : 1;
    const int64_t bins = prediction.box.size / 4;
    const auto distance = [&](int64_t side) {
      return unit *
             (bins == 1 ? prediction.box[side] : SoftmaxMean(prediction.box, side * bins, bins));
    };
    found.box = {x - distance(0), y - distance(1), x + distance(2), y + distance(3)};
    AddLandmarks(prediction.landmarks, x, y, unit, found);
  });
}

}  // namespace spotter
