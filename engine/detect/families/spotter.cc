// Outputs `scores` [1, cells, classes], after the sigmoid, and `deltas` [1, cells, 4]. Each cell
// has one square anchor, four strides wide, which the bounding-box transform moves by the deltas.

#include "engine/detect/family.h"

namespace spotter {
namespace {

Locator Deltas() {
  return {{.form = BoxForm::kTransform, .offset_gain = 0.25f, .size_gain = 0.5f},
          [](const Cell& cell, Extent /*canvas*/) {
            const float side = 4 * cell.stride;
            return Anchor{(cell.x + 0.5f) * cell.stride - side / 2,
                          (cell.y + 0.5f) * cell.stride - side / 2,
                          side,
                          side,
                          side,
                          side};
          }};
}

absl::StatusOr<Head> MatchSpotter(const Signature& model) {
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
  return Head{
      .classes = scores->columns,
      .branches = {{.scores = {*scores}, .boxes = *deltas, .grid = grid, .locate = Deltas()}},
      .reading = "scores and deltas for one anchor in each cell"};
}

}  // namespace

Family SpotterFamily() {
  return {.name = "spotter",
          .preprocessing = {Fit::kCorner, {.scale = kToUnitRange, .pad = 114}, {416, 416}},
          .settings = {"strides"},
          .match = MatchSpotter};
}

}  // namespace spotter
