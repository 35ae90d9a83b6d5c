// For each stride, one output of classes and one of distances from the cell's centre to the box's
// four sides, each as logits over bins of one stride. PicoDet has one stride more than NanoDet.
// So has NanoDet-Plus, which measures from the cell's corner. Its exporter joins all outputs.

#include <absl/strings/str_join.h>

#include "engine/detect/family.h"

namespace spotter {
namespace {

constexpr int64_t kUsualBins = 8;

std::string Reading(const Strides& strides) {
  return absl::StrCat("classes and binned distances at strides ", absl::StrJoin(strides, " "));
}

absl::StatusOr<Head> MatchJoined(const Signature& model, const Strides& usual_strides,
                                 float usual_centre) {
  const Strides strides = model.settings().strides.value_or(usual_strides);
  const Grid grid = Grid::Of(strides);
  const int64_t cells = grid.RowCount(model.canvas);
  const std::optional<Field> rows = model.outputs.size() == 1 ? model.FieldOf(0) : std::nullopt;
  const int64_t classes = rows ? rows->columns - 4 * kUsualBins : 0;
  // The YOLOs have scores in their last columns, and a box in their first.
  if (classes < 1 || model.TableOf(*rows).rows != cells ||
      model.FormOf(rows->ColumnsFrom(classes)) != Scores::Form::kLogits ||
      model.FormOf(rows->Columns(0, classes)) != Scores::Form::kProbabilities)
    return Unlike("[1,", cells, ",classes+32], with scores and then logits");
  return Head{.classes = classes,
              .branches = {{.scores = {rows->Columns(0, classes)},
                            .boxes = rows->ColumnsFrom(classes),
                            .grid = grid,
                            .locate = Distances(model.settings().cell_centre.value_or(usual_centre),
                                                /*in_strides=*/true)}},
              .reading = Reading(strides)};
}

absl::StatusOr<Head> MatchLevels(const Signature& model, const Strides& usual_strides) {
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

  Head head = {.classes = first[classes].columns, .reading = Reading(strides)};
  for (const auto& [stride, fields] : levels) {
    head.branches.push_back(
        {.scores = {.classes = fields[classes], .form = model.FormOf(levels, classes)},
         .boxes = fields[1 - classes],
         .grid = Grid::Of({stride}),
         .locate = Distances(model.settings().cell_centre.value_or(0.5f), /*in_strides=*/true)});
  }
  return head;
}

absl::StatusOr<Head> MatchNanodet(const Signature& model) {
  const Strides strides = {8, 16, 32};
  return model.outputs.size() == 1 ? MatchJoined(model, strides, 0.5f)
                                   : MatchLevels(model, strides);
}

absl::StatusOr<Head> MatchNanodetPlus(const Signature& model) {
  return MatchJoined(model, {8, 16, 32, 64}, 0);
}

absl::StatusOr<Head> MatchPicodet(const Signature& model) {
  return MatchLevels(model, {8, 16, 32, 64});
}

}  // namespace

Family NanodetFamily() {
  return {.name = "nanodet",
          .preprocessing = {Fit::kCentred, WithChannelsSwapped(kImageNetRgb), {320, 320}},
          .settings = {"strides", "cell_centre"},
          .match = MatchNanodet};
}

Family NanodetPlusFamily() {
  return {.name = "nanodet_plus",
          .preprocessing = {Fit::kStretched, WithChannelsSwapped(kImageNetRgb), {416, 416}},
          .settings = {"strides", "cell_centre"},
          .match = MatchNanodetPlus};
}

Family PicodetFamily() {
  return {.name = "picodet",
          .preprocessing = {Fit::kStretched, kImageNetRgb, {320, 320}},
          .settings = {"strides", "cell_centre"},
          .match = MatchPicodet};
}

}  // namespace spotter
