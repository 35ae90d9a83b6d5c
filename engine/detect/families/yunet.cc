// For each stride, four outputs: class and objectness after the sigmoid, a box of offsets as in
// YOLOX, and five landmarks.

#include <algorithm>

#include "engine/detect/family.h"

namespace spotter {
namespace {

absl::StatusOr<Head> MatchYunet(const Signature& model) {
  const absl::Status unlike =
      Unlike("[1,cells,1] twice, [1,cells,4] and [1,cells,10] for each stride");
  Head head = {.classes = 1,
               .landmarks = 5,
               .reading = "objectness, a score, offsets and landmarks for each cell"};
  for (auto& [stride, fields] : model.FindLevels(StrideChoices(model.settings().strides))) {
    std::ranges::stable_sort(fields, {}, &Field::columns);
    if (!std::ranges::equal(fields, std::array{1, 1, 4, 10}, {}, &Field::columns)) return unlike;
    head.branches.push_back({.scores = {fields[0], fields[1]},
                             .boxes = fields[2],
                             .landmarks = fields[3],
                             .grid = Grid::Of({stride}),
                             .locate = CellOffsets()});
  }
  if (head.branches.empty()) return unlike;
  return head;
}

}  // namespace

Family YunetFamily() {
  return {.name = "yunet",
          .preprocessing = {Fit::kCorner, {.bgr = true, .pad = 0}},
          .usual_labels = FaceLabels,
          .settings = {"strides"},
          .match = MatchYunet};
}

}  // namespace spotter
