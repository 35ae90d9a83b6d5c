// One output [1, 3 x cells, 5 + classes]: a finished box, then objectness and classes after the
// sigmoid. YOLOv7 has the same, and YOLOv6 has it with one row for each cell. An export that is cut
// before the decoding has one map for each stride.

#include <algorithm>

#include "engine/detect/families/ultralytics.h"

namespace spotter {
namespace {

constexpr char kYolov5Outputs[] =
    "[1,3 x cells,5+classes], or with anchors one map for each stride";

Locator AnchorOffsets(const std::vector<AnchorSize>& anchors, bool are_logits) {
  return {{are_logits ? BoxForm::kBoundedLogits : BoxForm::kBounded},
          [anchors](const Cell& cell, Extent /*canvas*/) {
            const auto [width, height] = anchors[cell.anchor];
            return Anchor{(cell.x - 0.5f) * cell.stride,
                          (cell.y - 0.5f) * cell.stride,
                          width,
                          height,
                          cell.stride,
                          cell.stride};
          }};
}

Branch MapBranch(const Field& rows, const Grid& grid, const std::vector<AnchorSize>& anchors,
                 Scores::Form form) {
  return {
      .scores = {.classes = rows.ColumnsFrom(5), .objectness = rows.Columns(4, 1), .form = form},
      .boxes = rows.Columns(0, 4),
      .grid = grid,
      .locate = AnchorOffsets(anchors, form == Scores::Form::kLogits)};
}

// A map is [1,anchors,H,W,5+classes], or has the columns of all anchors as its channels.
absl::StatusOr<Head> MatchMaps(const Signature& model, const Anchors& anchors) {
  const std::vector<Strides> choices = StrideChoices(model.settings().strides);
  const auto strides = std::ranges::find(choices, anchors.size(), &Strides::size);
  if (strides == choices.end() || model.outputs.size() != anchors.size())
    return model.description.Error("anchors", "there must be one list for each stride and output");
  const std::vector<Signature::Level> levels = model.FindLevels({*strides});
  Head head = {.reading = "one map of offsets from anchors for each stride"};
  for (size_t level = 0; level < anchors.size(); ++level) {
    const int64_t stride = (*strides)[level];
    const int64_t count = std::ssize(anchors[level]);
    const auto [height, width] = MapSize(model.canvas, stride);
    const Shape& shape = model.outputs[level].shape;
    const int64_t columns = !levels.empty()     ? levels[level].fields[0].columns / count
                            : shape.size() == 5 ? shape[4]
                                                : 0;
    if (columns <= 5 || (level > 0 && columns != 5 + head.classes)) return Unlike(kYolov5Outputs);
    head.classes = columns - 5;
    if (levels.empty()) {
      if (shape != Shape{1, count, height, width, columns}) return Unlike(kYolov5Outputs);
      const Field rows = Field::Whole(level, columns);
      head.branches.push_back(MapBranch(rows, {{{stride, count}}, /*by_anchor=*/true},
                                        anchors[level], model.FormOf(rows)));
      continue;
    }
    const Field& map = levels[level].fields[0];
    if (map.columns != count * columns) return Unlike(kYolov5Outputs);
    for (int64_t i = 0; i < count; ++i) {
      head.branches.push_back(MapBranch(map.Columns(i * columns, columns), Grid::Of({stride}),
                                        {anchors[level][i]}, model.FormOf(map)));
    }
  }
  return head;
}

absl::StatusOr<Head> MatchYolov5(const Signature& model) {
  if (model.settings().anchors) return MatchMaps(model, *model.settings().anchors);
  if (std::ranges::all_of(model.outputs, [](const Output& map) { return map.shape.size() == 5; }))
    return Invalid("its outputs are maps that need their anchors; give those with --config");

  SPOTTER_ASSIGN_OR_RETURN(const Task task, FindTask(model, kYolov5Outputs));
  const Shape& shape = model.outputs[task.output].shape;
  const int64_t classes = shape[2] - 5 - task.extra_columns;
  if (classes < 1 || model.TailHas(task.output, {"TopK", "NonMaxSuppression"}))
    return Unlike(kYolov5Outputs);
  const Field rows = Field::Whole(task.output, shape[2]);
  const Field boxes = rows.Columns(0, 4);
  std::optional<Grid> grid = model.FindGrid(shape[1], 3);
  if (!grid && (!model.is_named() || model.FindGrid(shape[2]))) return Unlike(kYolov5Outputs);
  if (!grid) grid = model.FindGrid(shape[1]);
  std::optional<BoxCoding> coding = model.settings().boxes;
  if (grid && !coding) {
    grid->by_anchor = true;
    coding = CodingThatFollows(*grid, model.TableOf(boxes), model.canvas);
    if (!coding) return Invalid("its boxes are not decoded; export it with its last layers");
  }
  SPOTTER_RETURN_IF_ERROR(CheckUprightBoxes(model, task.output));
  return task.Finish(
      classes, rows, {.scores = {rows.Columns(5, classes), rows.Columns(4, 1)}, .boxes = boxes},
      coding.value_or(BoxCoding::kCentrePixels), "objectness, classes and a box for each anchor");
}

}  // namespace

Family Yolov5Family() {
  return {.name = "yolov5",
          .preprocessing = kUltralyticsPreprocessing,
          .settings = {"strides", "anchors", "boxes"},
          .match = MatchYolov5};
}

}  // namespace spotter
