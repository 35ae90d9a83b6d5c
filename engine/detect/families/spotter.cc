// Outputs `scores` [1, cells, classes], after the sigmoid, and `deltas` [1, cells, 4]. Each cell
// has one square anchor, four strides wide, which the bounding-box transform moves by the deltas.

#include "engine/detect/family.h"
#include "kernels/cpu/box_transform.h"

namespace spotter {
namespace {

// The transform counts both end pixels in a box's width.
Box AnchorOf(const Cell& cell) {
  const auto near = [&](float index) { return (index + 0.5f - 2) * cell.stride; };
  const auto far = [&](float index) { return (index + 0.5f + 2) * cell.stride - 1; };
  return {near(cell.x), near(cell.y), far(cell.x), far(cell.y)};
}

absl::Status Locate(const HeadInput& input, std::span<const Prediction> predictions,
                    std::span<Detection> found) {
  std::vector<Box> anchors;
  std::vector<float> deltas;
  for (const Prediction& prediction : predictions) {
    anchors.push_back(AnchorOf(prediction.cell));
    deltas.insert(deltas.end(), prediction.box.first, prediction.box.first + 4);
  }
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
  for (size_t i = 0; i < found.size(); ++i) found[i].box = boxes[i];
  return absl::OkStatus();
}

absl::StatusOr<Head> Match(const Signature& model) {
  const Grid grid = Grid::Of(model.settings().strides.value_or(Strides{8, 16, 32}));
  const int64_t cells = grid.RowCount(model.canvas);
  const auto field = [&](absl::string_view name) {
    const std::optional<size_t> output = model.OutputNamed(name);
    const std::optional<Field> found = output ? model.FieldOf(*output) : std::nullopt;
    return found && model.TableOf(*found).rows == cells ? found : std::nullopt;
  };
  const std::optional<Field> scores = field("scores");
  const std::optional<Field> deltas = field("deltas");
  if (model.outputs.size() != 2 || !scores || !deltas || deltas->columns != 4)
    return Unlike("\"scores\" [1,", cells, ",classes], \"deltas\" [1,", cells, ",4]");
  return Head{.classes = scores->columns,
              .branches = {{.scores = {*scores}, .boxes = *deltas, .grid = grid, .locate = Locate}},
              .reading = "scores and deltas for one anchor in each cell"};
}

}  // namespace

Family SpotterFamily() {
  return {.name = "spotter",
          .preprocessing = {Fit::kCorner, {.scale = kToUnitRange, .pad = 114}, {416, 416}},
          .settings = {"strides"},
          .match = Match};
}

}  // namespace spotter
