// For each stride, one output of classes and one of distances from the cell's centre to the box's
// four sides, each as logits over bins of one stride. PicoDet has one stride more than NanoDet.

#include <absl/strings/str_join.h>

#include "engine/detect/family.h"

namespace spotter {
namespace {

constexpr int64_t kUsualBins = 8;

absl::StatusOr<Head> MatchAt(const Signature& model, const Strides& usual_strides) {
  const Strides strides = model.settings().strides.value_or(usual_strides);
  const absl::Status unlike =
      Unlike("[1,cells,classes] and [1,cells,4 x bins] for each of the strides ",
             absl::StrJoin(strides, ", "));
  const std::vector<Signature::Level> levels = model.FindLevels({strides});
  if (levels.empty() || levels[0].fields.size() != 2) return unlike;

  // The classes come first, unless the shapes or the values say otherwise.
  const std::vector<Field>& first = levels[0].fields;
  const auto could_be_bins = [&](const Field& field) {
    return field.columns >= 8 && field.columns % 4 == 0 &&
           (model.is_named() || field.columns == 4 * kUsualBins);
  };
  const bool swapped =
      !could_be_bins(first[1]) ||
      (model.FormOf(levels, 0) == Scores::Form::kLogits &&
       model.FormOf(levels, 1) == Scores::Form::kProbabilities && could_be_bins(first[0]));
  const size_t classes = swapped ? 1 : 0;
  if (!could_be_bins(first[1 - classes])) return unlike;

  Head head = {.classes = first[classes].columns,
               .reading = absl::StrCat("classes and binned distances at strides ",
                                       absl::StrJoin(strides, " "))};
  for (const auto& [stride, fields] : levels) {
    head.branches.push_back(
        {.scores = {.classes = fields[classes], .form = model.FormOf(levels, classes)},
         .boxes = fields[1 - classes],
         .grid = Grid::Of({stride}),
         .locate = Distances(model.settings().cell_centre.value_or(0.5f), /*in_strides=*/true)});
  }
  return head;
}

}  // namespace

Family NanodetFamily() {
  return {.name = "nanodet",
          .preprocessing = {Fit::kCentred, WithChannelsSwapped(kImageNetRgb), {320, 320}},
          .settings = {"strides", "cell_centre"},
          .match = [](const Signature& model) {
            return MatchAt(model, {8, 16, 32});
          }};
}

Family PicodetFamily() {
  return {.name = "picodet",
          .preprocessing = {Fit::kStretched, kImageNetRgb, {320, 320}},
          .settings = {"strides", "cell_centre"},
          .match = [](const Signature& model) {
            return MatchAt(model, {8, 16, 32, 64});
          }};
}

}  // namespace spotter
