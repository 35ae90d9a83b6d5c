// For each stride, an output of classes, one of distances from the cell's centre to the box's four
// sides, and usually one of centredness.

#include "engine/detect/family.h"

namespace spotter {
namespace {

constexpr char kFcosOutputs[] = "classes, 4 distances and optionally centredness for each stride";

// The index of the last field with these columns, or -1. Of two alike, the classes come first.
int LastWith(const std::vector<Field>& fields, int64_t columns) {
  int index = static_cast<int>(fields.size()) - 1;
  while (index >= 0 && fields[index].columns != columns) --index;
  return index;
}

// The boxes of the coarsest level are larger than its cells, and never that many cells wide.
DistanceUnit UnitOf(const Signature& model, const Field& coarsest, int64_t stride) {
  const auto is_short = [&](float distance) { return distance < static_cast<float>(stride) / 2; };
  return !model.TailHas(coarsest.output, {"Exp"}) && AllOf(model.TableOf(coarsest), is_short)
             ? DistanceUnit::kStrides
             : DistanceUnit::kPixels;
}

absl::StatusOr<Head> MatchFcos(const Signature& model) {
  const HeadSettings& settings = model.settings();
  const std::vector<Signature::Level> levels = model.FindLevels(StrideChoices(settings.strides));
  if (levels.empty()) return Unlike(kFcosOutputs);
  const std::vector<Field>& first = levels[0].fields;
  const int boxes = LastWith(first, 4);
  const int centredness = LastWith(first, 1);
  const bool has_centredness = first.size() == 3 && centredness >= 0;
  if (boxes < 0 || !(has_centredness || first.size() == 2)) return Unlike(kFcosOutputs);
  if (!model.is_named())
    return Invalid("its pre-processing depends on who trained it, so the family must be named");
  const int classes = has_centredness ? 3 - boxes - centredness : 1 - boxes;
  const Scores::Form form = model.FormOf(levels, classes);
  if (has_centredness && form == Scores::Form::kLogits &&
      model.TailHas(first[centredness].output, {"Sigmoid"}))
    return Invalid("only its centredness has a sigmoid");

  const bool in_strides =
      settings.distances.value_or(UnitOf(model, levels.back().fields[boxes],
                                         levels.back().stride)) == DistanceUnit::kStrides;
  Head head = {.classes = first[classes].columns,
               .reading = absl::StrCat(form == Scores::Form::kLogits ? "class logits" : "classes",
                                       has_centredness ? ", centredness" : "", " and distances in ",
                                       in_strides ? "strides" : "pixels", " for each cell")};
  for (const auto& [stride, fields] : levels) {
    head.branches.push_back(
        {.scores = {.classes = fields[classes],
                    .objectness =
                        has_centredness ? std::optional(fields[centredness]) : std::nullopt,
                    .form = form,
                    .geometric_mean = has_centredness},
         .boxes = fields[boxes],
         .grid = Grid::Of({stride}),
         .locate = Distances(settings.cell_centre.value_or(0.5f), in_strides)});
  }
  return head;
}

}  // namespace

Family FcosFamily() {
  return {.name = "fcos",
          .preprocessing = {Fit::kCorner,
                            {.bgr = true, .mean = {102.9801f, 115.9465f, 122.7717f}, .pad = 114},
                            {1024, 1024}},
          .settings = {"strides", "cell_centre", "distances"},
          .match = MatchFcos};
}

}  // namespace spotter
