// One output [1, N, 6] of boxes that the graph has selected: corners, score and class. YOLOv10 and
// YOLO26 end so, and any of Ultralytics' exports with NMS inside.

#include "engine/detect/families/selection.h"
#include "engine/detect/families/ultralytics.h"

namespace spotter {
namespace {

constexpr char kYolov10Outputs[] =
    R"([1,N,6] with a class in the last column, or "boxes", "scores" and "labels")";

absl::StatusOr<Head> MatchYolov10(const Signature& model) {
  // Many publishers use those names, each with its own pre-processing.
  if (model.OutputNamed("labels") && model.is_named())
    return MatchSelectionByNames(model, kYolov10Outputs);

  SPOTTER_ASSIGN_OR_RETURN(const Task task, FindTask(model, kYolov10Outputs));
  const Shape& shape = model.outputs[task.output].shape;
  const bool selects = model.TailHas(task.output, {"TopK", "NonMaxSuppression"});
  const bool is_dense = !selects && (model.FindGrid(shape[1]) || model.FindGrid(shape[1], 3));
  const bool is_transformer = model.GraphHas({"GridSample"}) && !model.is_named();
  if (is_dense || is_transformer) return Unlike(kYolov10Outputs);
  if (selects) SPOTTER_RETURN_IF_ERROR(CheckUprightBoxes(model, task.output));
  if (shape[2] != 6 + task.extra_columns) return Unlike(kYolov10Outputs);
  const Field rows = Field::Whole(task.output, shape[2]);
  const Field boxes = rows.Columns(0, 4);
  if (!HoldsWholeNumbers(model, rows.Columns(5, 1))) return Unlike(kYolov10Outputs);
  if (!model.settings().boxes && HoldsFractions(model, boxes)) {
    return Invalid(
        "its boxes are fractions of the input, which may be corners or centres; give `boxes` with "
        "--config, or name rtdetr");
  }
  SPOTTER_ASSIGN_OR_RETURN(const int64_t classes, CountSelectedClasses(model));
  const bool saw_none = AllOf(model.TableOf(rows), [](float value) { return value == 0; });
  return task.Finish(classes, rows, {.scores = SelectedScores(rows), .boxes = boxes},
                     model.settings().boxes.value_or(BoxCoding::kCornerPixels),
                     saw_none ? "selected boxes (none on a blank picture, so their form is assumed)"
                              : "selected boxes");
}

}  // namespace

Family Yolov10Family() {
  return {.name = "yolov10",
          .preprocessing = kUltralyticsPreprocessing,
          .needs_no_nms = true,
          .settings = {"boxes"},
          .match = MatchYolov10};
}

}  // namespace spotter
