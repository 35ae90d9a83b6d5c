// For each stride, a score after the sigmoid, distances to the box's four sides and optionally five
// landmarks, all in strides from the cell's corner. The usual models have two rows for each cell.

#include <algorithm>

#include "engine/detect/family.h"

namespace spotter {
namespace {

absl::StatusOr<Head> MatchScrfd(const Signature& model) {
  const absl::Status unlike =
      Unlike("[2 x cells,1], [2 x cells,4] and optionally [2 x cells,10] for each stride");
  const std::vector<Strides> choices = StrideChoices(model.settings().strides);
  // With one row for each cell, they could be the outputs of any FCOS.
  const int64_t anchors = model.is_named() && !model.FindLevels(choices).empty() ? 1 : 2;
  Head head = {.classes = 1, .reading = "a score and distances in strides for each anchor"};
  for (auto& [stride, fields] : model.FindLevels(choices, anchors)) {
    std::ranges::sort(fields, {}, &Field::columns);
    const bool has_landmarks = fields.size() == 3 && fields[2].columns == 10;
    if (fields.size() != (has_landmarks ? 3 : 2) || fields[0].columns != 1 ||
        fields[1].columns != 4)
      return unlike;
    head.landmarks = has_landmarks ? 5 : 0;
    head.branches.push_back(
        {.scores = {fields[0]},
         .boxes = fields[1],
         .landmarks = has_landmarks ? std::optional(fields[2]) : std::nullopt,
         .grid = Grid::Of({stride}, anchors),
         .locate = Distances(model.settings().cell_centre.value_or(0), /*in_strides=*/true)});
  }
  if (head.branches.empty()) return unlike;
  return head;
}

}  // namespace

Family ScrfdFamily() {
  constexpr float kScale = 1.0f / 128;
  return {.name = "scrfd",
          .preprocessing = {Fit::kCorner,
                            {.mean = {127.5f, 127.5f, 127.5f},
                             .scale = {kScale, kScale, kScale},
                             .pad = 0}},
          .usual_labels = FaceLabels,
          .settings = {"strides", "cell_centre"},
          .match = MatchScrfd};
}

}  // namespace spotter
