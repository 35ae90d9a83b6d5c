// One output [1, 4 + classes, cells]: a finished box, then classes after the sigmoid. Some exports
// transpose it, or give the boxes and the classes an output each.

#include "engine/detect/families/ultralytics.h"

namespace spotter {
namespace {

constexpr char kYolov8Outputs[] = "[1,4+classes,cells], or boxes and classes in an output each";
constexpr char kReading[] = "classes and a box for each cell";

std::optional<BoxCoding> CodingOf(const Signature& model, const Field& boxes) {
  if (model.settings().boxes) return model.settings().boxes;
  const Table table = model.TableOf(boxes);
  const std::optional<Grid> grid = model.FindGrid(table.rows);
  return grid ? CodingThatFollows(*grid, table, model.canvas) : std::nullopt;
}

// Of an output [1,rows,n] or [1,n,rows].
std::optional<Field> EitherWay(const Signature& model, size_t output, int64_t rows) {
  const Shape& shape = model.outputs[output].shape;
  if (shape.size() != 3 || shape[0] != 1 || ElementCount(shape) == 0) return std::nullopt;
  if (shape[1] == rows) return Field::Whole(output, shape[2]);
  if (shape[2] == rows) return Field::Whole(output, shape[1], /*transposed=*/true);
  return std::nullopt;
}

std::optional<Head> MatchPair(const Signature& model) {
  for (const size_t output : {0, 1}) {
    const int64_t rows = ElementCount(model.outputs[output].shape) / 4;
    const std::optional<Field> boxes = EitherWay(model, output, rows);
    const std::optional<Field> classes = EitherWay(model, 1 - output, rows);
    if (!boxes || !classes || boxes->columns != 4) continue;
    if (const std::optional<BoxCoding> coding = CodingOf(model, *boxes)) {
      return Task().Finish(
          classes->columns, *classes,
          {.scores = {.classes = *classes, .form = model.FormOf(*classes)}, .boxes = *boxes},
          *coding, kReading);
    }
  }
  return std::nullopt;
}

absl::StatusOr<Head> MatchYolov8(const Signature& model) {
  const bool is_declared = model.is_named() || HasUltralyticsMetadata(model);
  if (is_declared && model.outputs.size() == 2) {
    if (std::optional<Head> head = MatchPair(model)) return *head;
  }
  SPOTTER_ASSIGN_OR_RETURN(const Task task, FindTask(model, kYolov8Outputs));
  const Shape& shape = model.outputs[task.output].shape;
  const auto classes_in = [&](int64_t columns) { return columns - 4 - task.extra_columns; };
  const auto fits_labels = [&](int64_t columns) {
    const std::optional<Labels>& labels = model.description.labels;
    return labels ? std::ssize(*labels) == classes_in(columns) : model.is_named();
  };
  // With the cells first, only the labels tell it from a head with objectness.
  const bool cells_last = model.FindGrid(shape[2]) ||
                          (is_declared && !model.FindGrid(shape[1]) && fits_labels(shape[1]) &&
                           (model.description.labels || shape[1] < shape[2]));
  const bool cells_first = is_declared && model.FindGrid(shape[1]) && fits_labels(shape[2]);
  const Field rows = Field::Whole(task.output, shape[cells_last ? 1 : 2], cells_last);
  const int64_t classes = classes_in(rows.columns);
  if (!(cells_last || cells_first) || classes < 1 ||
      model.TailHas(task.output, {"TopK", "NonMaxSuppression"}))
    return Unlike(kYolov8Outputs);
  SPOTTER_RETURN_IF_ERROR(CheckUprightBoxes(model, task.output));

  const Field boxes = rows.Columns(0, 4);
  const std::optional<BoxCoding> coding = CodingOf(model, boxes);
  // YOLOX's outputs have these shapes too.
  if (model.TailHas(task.output, {"Exp"}) && !model.TailHas(task.output, {"Sub"}))
    return Invalid("its sizes come from logarithms, as those of yolox do");
  if (!coding && model.FindGrid(model.TableOf(boxes).rows))
    return Invalid("its boxes are not decoded; export it with its last layers");
  return task.Finish(classes, rows, {.scores = {rows.Columns(4, classes)}, .boxes = boxes},
                     coding.value_or(BoxCoding::kCentrePixels), kReading);
}

}  // namespace

Family Yolov8Family() {
  return {.name = "yolov8",
          .preprocessing = kUltralyticsPreprocessing,
          .settings = {"strides", "boxes"},
          .match = MatchYolov8};
}

}  // namespace spotter
