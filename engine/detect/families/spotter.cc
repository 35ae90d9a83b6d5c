// Outputs `scores` [1, cells, classes], after the sigmoid, and `deltas` [1, cells, 4]. Each cell
// has one square anchor, four strides wide, which the bounding-box transform moves by the deltas.

#include <algorithm>

#include "engine/detect/family.h"
#include "engine/detect/head.h"
#include "kernels/cpu/box_transform.h"

namespace spotter {
namespace {

// The transform counts both end pixels in a box's width.
Box AnchorOf(const Cell& cell) {
  const auto near = [&](float index) { return (index + 0.5f - 2) * cell.stride; };
  const auto far = [&](float index) { return (index + 0.5f + 2) * cell.stride - 1; };
  return {near(cell.x), near(cell.y), far(cell.x), far(cell.y)};
}

absl::Status Decode(const HeadInput& input, const float* scores, const float* all_deltas,
                    int64_t classes, std::vector<Detection>& candidates) {
  std::vector<ScoredClass> found;
  std::vector<Box> anchors;
  std::vector<float> deltas;
  for (int64_t cell = 0, cells = CellCount(input.canvas); cell < cells; ++cell) {
    const auto best = BestClass(scores + cell * classes, classes, 1, input.min_score);
    if (!best) continue;
    found.push_back(*best);
    anchors.push_back(AnchorOf(CellAt(cell, input.canvas)));
    deltas.insert(deltas.end(), all_deltas + 4 * cell, all_deltas + 4 * cell + 4);
  }
  if (found.empty()) return absl::OkStatus();

  const TensorDesc rows = {DataType::kF32, {std::ssize(found), 4}};
  const BoxTransformDesc desc = {.boxes = rows,
                                 .deltas = rows,
                                 .image_width = static_cast<float>(input.canvas.width),
                                 .image_height = static_cast<float>(input.canvas.height),
                                 .weights = {4, 4, 2, 2}};
  SPOTTER_ASSIGN_OR_RETURN(const auto transform, cpu::BoxTransform::Create(desc, input.isa));
  std::vector<Box> boxes(found.size());
  SPOTTER_RETURN_IF_ERROR(
      transform.Run(input.context, anchors.data(), deltas.data(), boxes.data()));
  for (size_t i = 0; i < found.size(); ++i)
    candidates.push_back({boxes[i], found[i].score, found[i].id});
  return absl::OkStatus();
}

absl::StatusOr<Head> Match(const Signature& signature) {
  const auto& outputs = signature.outputs;
  const auto index_of = [&](const std::string& name) {
    return std::ranges::find(outputs, name, &Signature::Output::name) - outputs.begin();
  };
  const int64_t scores = index_of("scores");
  const int64_t deltas = index_of("deltas");
  if (outputs.size() != 2 || scores + deltas != 1)
    return Invalid("its outputs are not scores and deltas");
  const int64_t cells = CellCount(signature.canvas);
  const Shape& shape = outputs[scores].shape;
  const int64_t classes = shape.empty() ? 0 : shape.back();
  if (classes == 0 || shape != Shape{1, cells, classes} ||
      outputs[deltas].shape != Shape{1, cells, 4}) {
    return Invalid("its outputs are ", ToString(shape), " and ", ToString(outputs[deltas].shape),
                   ", not [1,", cells, ",classes] and [1,", cells, ",4]");
  }
  return Head{classes, [=](const HeadInput& input, std::vector<Detection>& candidates) {
                return Decode(input, input.outputs[scores], input.outputs[deltas], classes,
                              candidates);
              }};
}

}  // namespace

Family SpotterFamily() {
  constexpr float kScale = 1.0f / 255;
  return {.name = "spotter",
          .normalization = {.bgr = false, .scale = {kScale, kScale, kScale}, .pad = 114},
          .default_side = 416,
          .match = Match};
}

}  // namespace spotter
