#include "engine/detect/families/ultralytics.h"

#include "engine/detect/metadata.h"

namespace spotter {

bool HasUltralyticsMetadata(const Signature& model) {
  return model.graph.metadata.contains("names") && model.graph.metadata.contains("stride");
}

Head Task::Finish(int64_t classes, const Field& rows, Branch branch, BoxCoding coding,
                  absl::string_view reading) const {
  branch.locate = Finished(coding, landmarks == 0 ? 2 : extra_columns / landmarks);
  if (landmarks != 0) branch.landmarks = rows.ColumnsFrom(rows.columns - extra_columns);
  const char* extras = landmarks != 0       ? ", and key points"
                       : extra_columns != 0 ? "; its masks are left out"
                                            : "";
  return {classes, landmarks, {branch}, absl::StrCat(reading, ", as ", ToString(coding), extras)};
}

absl::StatusOr<Task> FindTask(const Signature& model, absl::string_view expected) {
  Task task;
  int tables = 0;
  const auto [height, width] = MapSize(model.canvas, 4);
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const Shape& shape = model.outputs[i].shape;
    if (shape.size() == 3 && shape[0] == 1) {
      task.output = i;
      ++tables;
    } else if (shape.size() == 4 && shape == Shape{1, shape[1], height, width}) {
      task.extra_columns = shape[1];  // One weight for each prototype of a mask.
    } else if (shape.size() != 5) {   // Older exports add the maps from which they decoded.
      return Unlike(expected);
    }
  }
  if (tables != 1) return Unlike(expected);
  if (MetadataEntry(model.graph, "task") == "pose") {
    SPOTTER_ASSIGN_OR_RETURN(const auto shape, MetadataPair(model.graph, "kpt_shape"));
    if (shape[1] != 2 && shape[1] != 3) return Invalid("a key point has ", shape[1], " values");
    task.landmarks = shape[0];
    task.extra_columns = shape[0] * shape[1];
  }
  return task;
}

absl::Status CheckUprightBoxes(const Signature& model, size_t output) {
  const std::string task = MetadataEntry(model.graph, "task");
  if (task == "obb" || model.TailHas(output, {"Cos"}))
    return Unsupported("it gives turned boxes (obb), which a reply cannot hold");
  if (task.empty() || task == "detect" || task == "segment" || task == "pose")
    return absl::OkStatus();
  return Unsupported("its task is ", Quoted(task), ", not detect, segment or pose");
}

}  // namespace spotter
