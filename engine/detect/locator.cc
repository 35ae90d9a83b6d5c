#include "engine/detect/locator.h"

#include <algorithm>
#include <cmath>

#include "engine/detect/scores.h"
#include "kernels/cpu/box_transform.h"

namespace spotter {
namespace {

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

Landmark PointAt(const BoxRule& rule, const Anchor& anchor, float across, float down) {
  return {anchor.x + across * rule.offset_gain * anchor.x_unit,
          anchor.y + down * rule.offset_gain * anchor.y_unit};
}

Box Decode(const BoxRule& rule, const Anchor& anchor, const Row& row) {
  const auto between = [&](float left, float top, float right, float bottom) {
    const Landmark first = PointAt(rule, anchor, left, top);
    const Landmark last = PointAt(rule, anchor, right, bottom);
    return Box{first.x, first.y, last.x, last.y};
  };
  const auto around = [&](float across, float down, float widths, float heights) {
    const Landmark centre = PointAt(rule, anchor, across, down);
    return BoxAround(centre.x, centre.y, widths * anchor.width, heights * anchor.height);
  };
  const auto distance = [&, bins = row.size / 4](int64_t side) {
    return bins == 1 ? row[side] : SoftmaxMean(row, side * bins, bins);
  };
  const auto twice = [&](int i) {
    return 2 * (rule.form == BoxForm::kBoundedLogits ? Sigmoid(row[i]) : row[i]);
  };
  switch (rule.form) {
    case BoxForm::kCorners:
      return between(row[0], row[1], row[2], row[3]);
    case BoxForm::kCentreAndSize:
      return around(row[0], row[1], row[2], row[3]);
    case BoxForm::kCentreAndLogSize:
      return around(row[0], row[1], std::exp(row[2] * rule.size_gain),
                    std::exp(row[3] * rule.size_gain));
    case BoxForm::kDistances:
      return between(-distance(0), -distance(1), distance(2), distance(3));
    default:
      return around(twice(0), twice(1), twice(2) * twice(2), twice(3) * twice(3));
  }
}

absl::Status Transform(const BoxRule& rule, std::span<const Prediction> predictions, Extent canvas,
                       cpu::Isa isa, cpu::Context& context, std::span<Detection> found) {
  std::vector<Box> anchors;
  std::vector<float> deltas;
  for (const auto& [box, landmarks, anchor] : predictions) {
    // The transform counts both end pixels in a box's width.
    anchors.push_back(
        {anchor.x, anchor.y, anchor.x + anchor.width - 1, anchor.y + anchor.height - 1});
    deltas.insert(deltas.end(), {box[0], box[1], box[2], box[3]});
  }
  const TensorDesc rows = {DataType::kF32, {std::ssize(found), 4}};
  const BoxTransformDesc desc = {.boxes = rows,
                                 .deltas = rows,
                                 .image_width = static_cast<float>(canvas.width),
                                 .image_height = static_cast<float>(canvas.height),
                                 .weights = {1 / rule.offset_gain, 1 / rule.offset_gain,
                                             1 / rule.size_gain, 1 / rule.size_gain}};
  SPOTTER_ASSIGN_OR_RETURN(const auto transform, cpu::BoxTransform::Create(desc, isa));
  std::vector<Box> boxes(found.size());
  SPOTTER_RETURN_IF_ERROR(transform.Run(context, anchors.data(), deltas.data(), boxes.data()));
  for (size_t i = 0; i < found.size(); ++i) found[i].box = boxes[i];
  return absl::OkStatus();
}

Anchor WithUnit(float x, float y, float unit) { return {x, y, unit, unit, unit, unit}; }

}  // namespace

absl::Status Locator::Locate(std::span<const Prediction> predictions, Extent canvas, cpu::Isa isa,
                             cpu::Context& context, std::span<Detection> found) const {
  if (rule.form == BoxForm::kTransform)
    return Transform(rule, predictions, canvas, isa, context, found);
  for (size_t i = 0; i < found.size(); ++i) {
    const auto& [box, points, place] = predictions[i];
    found[i].box = Decode(rule, place, box);
    for (int64_t column = 0; column < points.size; column += rule.landmark_columns) {
      found[i].landmarks.push_back(PointAt(rule, place, points[column], points[column + 1]));
      if (rule.landmark_columns == 3) found[i].landmarks.back().score = points[column + 2];
    }
  }
  return absl::OkStatus();
}

Locator Finished(BoxCoding coding, int64_t landmark_columns) {
  return {{.form = GivesCorners(coding) ? BoxForm::kCorners : BoxForm::kCentreAndSize,
           .landmark_columns = landmark_columns},
          [coding](const Cell& /*cell*/, Extent canvas) {
            const auto width = static_cast<float>(UnitOf(coding, canvas).width);
            const auto height = static_cast<float>(UnitOf(coding, canvas).height);
            return Anchor{0, 0, width, height, width, height};
          }};
}

Locator CellOffsets() {
  return {{BoxForm::kCentreAndLogSize}, [](const Cell& cell, Extent /*canvas*/) {
            return WithUnit(cell.x * cell.stride, cell.y * cell.stride, cell.stride);
          }};
}

Locator Distances(float centre, bool in_strides) {
  return {{BoxForm::kDistances}, [=](const Cell& cell, Extent /*canvas*/) {
            return WithUnit((cell.x + centre) * cell.stride, (cell.y + centre) * cell.stride,
                            in_strides ? cell.stride : 1);
          }};
}

}  // namespace spotter
