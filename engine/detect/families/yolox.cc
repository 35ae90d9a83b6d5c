// One output [1, cells, 5 + classes]: a box, then objectness and classes after the sigmoid. The box
// is offsets from the cell, unless the export decodes it.

#include "engine/detect/family.h"

namespace spotter {
namespace {

absl::StatusOr<Head> MatchYolox(const Signature& model) {
  const std::optional<Field> rows = model.outputs.size() == 1 ? model.FieldOf(0) : std::nullopt;
  const std::optional<Grid> grid = rows ? model.FindGrid(model.TableOf(*rows).rows) : std::nullopt;
  if (!grid || rows->columns <= 5) {
    return Unlike("[1,",
                  Grid::Of(StrideChoices(model.settings().strides)[0]).RowCount(model.canvas),
                  ",5+classes]");
  }
  const Field boxes = rows->Columns(0, 4);
  std::optional<BoxCoding> coding = CodingThatFollows(*grid, model.TableOf(boxes), model.canvas);
  if (model.TailHas(0, {"Exp"})) {
    coding = coding.value_or(BoxCoding::kCentrePixels);
  } else if (!model.is_named() && (coding || model.TailHas(0, {"Add", "Sub", "Mul", "Div"}))) {
    return Invalid(
        "its graph goes on to decode the boxes, but not as YOLOX does; YOLOv6 is read as yolov5");
  }
  if (model.settings().boxes) coding = model.settings().boxes;
  return Head{.classes = rows->columns - 5,
              .branches = {{.scores = {rows->ColumnsFrom(5), rows->Columns(4, 1)},
                            .boxes = boxes,
                            .grid = grid,
                            .locate = coding ? Finished(*coding) : CellOffsets()}},
              .reading = absl::StrCat("objectness, classes and ",
                                      coding ? ToString(*coding) : "offsets", " for each cell")};
}

}  // namespace

Family YoloxFamily() {
  return {.name = "yolox",
          .preprocessing = {Fit::kCorner, {.bgr = true, .pad = 114}},
          .settings = {"strides", "boxes"},
          .match = MatchYolox};
}

}  // namespace spotter
