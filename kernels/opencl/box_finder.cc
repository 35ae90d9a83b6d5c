#include "kernels/opencl/box_finder.h"

#include "kernels/box_transform.h"
#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kBoxFinderSource =
#include "move_box.cl.inc"
// Then its user.
#include "find_boxes.cl.inc"
    ;

std::string Options() {
  using enum BoxForm;
  return absl::StrCat(
      Define("LOGITS", ScoreForm::kLogits), Define("SOFTMAX_LOGITS", ScoreForm::kSoftmaxLogits),
      Define("CORNERS", kCorners), Define("TRANSFORM", kTransform),
      Define("CENTRE_AND_LOG_SIZE", kCentreAndLogSize), Define("DISTANCES", kDistances),
      Define("BOUNDED", kBounded), Define("BOUNDED_LOGITS", kBoundedLogits));
}

Uint4 TableWords(const TableLayout& table) {
  return {static_cast<uint32_t>(table.first), static_cast<uint32_t>(table.row_step),
          static_cast<uint32_t>(table.column_step), static_cast<uint32_t>(table.columns)};
}

int64_t EntryWords(const BoxFinderDesc& desc) {
  return BoxList::EntryBytes(desc.landmarks.columns / desc.rule.landmark_columns) / sizeof(float);
}

}  // namespace

absl::StatusOr<BoxFinder> BoxFinder::Create(const Device& device, const BoxFinderDesc& desc,
                                            std::span<const Anchor> anchors) {
  const BoxRule& rule = desc.rule;
  if (desc.classes.columns < 1 || desc.boxes.columns < 4 ||
      (rule.landmark_columns != 2 && rule.landmark_columns != 3)) {
    return Invalid("it needs a class, four columns for a box, and two or three for a landmark");
  }
  SPOTTER_ASSIGN_OR_RETURN(const Buffer table,
                           Buffer::Upload(device, anchors.data(), anchors.size_bytes()));
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel,
                           Kernel::Build(device, kBoxFinderSource, Options(), "find_boxes"));
  const int64_t rows = std::ssize(anchors);
  // A head has few rows, and small groups spread them over more compute units.
  constexpr int64_t kGroupSize = 64;
  kernel.PlanItems(
      rows,
      {table, desc.branch, rows, EntryWords(desc), TableWords(desc.classes),
       TableWords(desc.objectness), TableWords(desc.boxes), TableWords(desc.landmarks),
       static_cast<int64_t>(desc.score_form), int64_t{desc.geometric_mean},
       static_cast<int64_t>(rule.form), Float2{rule.offset_gain, rule.size_gain},
       rule.landmark_columns, BoxTransformDesc().max_log_growth,
       Float2{static_cast<float>(desc.canvas.width), static_cast<float>(desc.canvas.height)}},
      kGroupSize);
  return BoxFinder(desc, rows, std::move(kernel));
}

absl::Status BoxFinder::Run(const Buffer& classes, const Buffer& objectness, const Buffer& boxes,
                            const Buffer& landmarks, const Buffer& list) const {
  const auto tensor = [&](const TableLayout& table, int64_t more_columns = 0) {
    const int64_t last = table.first + (rows_ - 1) * table.row_step +
                         (table.columns + more_columns - 1) * table.column_step;
    return table.columns == 0 ? TensorDesc() : TensorDesc{DataType::kF32, {last + 1}};
  };
  const int64_t words = sizeof(BoxList) / sizeof(float) + rows_ * EntryWords(desc_);
  SPOTTER_RETURN_IF_ERROR(
      CheckOperands(kernel_.device(), {"list", list, {DataType::kF32, {words}}},
                    {{"classes", classes,
                      tensor(desc_.classes, desc_.score_form == ScoreForm::kSoftmaxLogits ? 1 : 0)},
                     {"objectness", objectness, tensor(desc_.objectness)},
                     {"boxes", boxes, tensor(desc_.boxes)},
                     {"landmarks", landmarks, tensor(desc_.landmarks)}}));
  return Kernel::Enqueue({{kernel_, {classes, objectness, boxes, landmarks, list}}});
}

}  // namespace spotter::opencl
