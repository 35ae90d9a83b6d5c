// Transformers that answer a fixed set of queries, each with class logits and a box: its centre and
// size in fractions of the input.
//
// DETR's classes share a softmax with one for "no object". Those of Deformable DETR and RT-DETR
// each have a sigmoid, and these two differ only in their pre-processing.

#include <algorithm>

#include "engine/detect/families/selection.h"
#include "engine/detect/metadata.h"
#include "engine/detect/runner.h"

namespace spotter {
namespace {

constexpr char kDetrOutputs[] = "logits [1,queries,classes] and boxes [1,queries,4]";

// DETR brings a photo's short side to 800, which for 4:3 this does too.
constexpr Preprocessing kDetrPreprocessing = {Fit::kUnpadded, kImageNetRgb, {1056, 1056}};

struct Queries {
  Field logits;
  Field boxes;
};

std::optional<Queries> FindQueries(const Signature& model) {
  // The queries attend to the picture through matrix products.
  if (model.outputs.size() != 2 || !(model.is_named() || model.GraphHas({"MatMul"})))
    return std::nullopt;
  // With four classes the shapes are alike, and the boxes usually come second.
  for (const size_t output : {1, 0}) {
    const std::optional<Field> boxes = model.FieldOf(output);
    const std::optional<Field> logits = model.FieldOf(1 - output);
    if (boxes && logits && boxes->columns == 4 &&
        model.TableOf(*boxes).rows == model.TableOf(*logits).rows &&
        !model.FindGrid(model.TableOf(*boxes).rows) &&
        (model.settings().boxes || AllOf(model.TableOf(*boxes), IsFraction)))
      return Queries{*logits, *boxes};
  }
  return std::nullopt;
}

// On a blank picture, most queries of a trained DETR find no object.
bool EndsInNoObject(const Signature& model, const Field& logits) {
  const Table table = model.TableOf(logits);
  int64_t empty = 0;
  for (int64_t query = 0; query < table.rows; ++query) {
    const float* row = table[query].first;
    const float* last = row + table.columns - 1;
    // With sigmoids, even the highest logit is negative.
    empty += std::max_element(row, last + 1) == last && *last > 0 ? 1 : 0;
  }
  return table.columns > 1 && 2 * empty > table.rows;
}

Head SetHead(const Signature& model, const Scores& scores, const Field& boxes,
             absl::string_view reading) {
  const BoxCoding coding = model.settings().boxes.value_or(BoxCoding::kCentreFractions);
  return {.classes = scores.classes.columns,
          .branches = {{.scores = scores, .boxes = boxes, .locate = Finished(coding)}},
          .reading = absl::StrCat(reading, " and a box for each query, as ", ToString(coding))};
}

absl::StatusOr<Head> MatchDetr(const Signature& model) {
  const std::optional<Queries> queries = FindQueries(model);
  if (!queries || queries->logits.columns < 2) return Unlike(kDetrOutputs);
  const Field& logits = queries->logits;
  if (!model.is_named() && (model.GraphHas({"GridSample"}) || !EndsInNoObject(model, logits)))
    return Unlike(kDetrOutputs);
  const bool has_softmax = model.TailHas(logits.output, {"Softmax"});
  return SetHead(
      model,
      {.classes = logits.Columns(0, logits.columns - 1),
       .form = has_softmax ? Scores::Form::kProbabilities : Scores::Form::kSoftmaxLogits},
      queries->boxes, "a softmax over the classes and \"no object\",");
}

// Unless it is named, a family is passed over for signs of the other, such as its way to count
// COCO.
absl::StatusOr<Head> MatchSigmoids(const Signature& model, int64_t classes_of_the_other) {
  const std::optional<Queries> queries = FindQueries(model);
  if (!queries) return Unlike(kDetrOutputs);
  const Field& logits = queries->logits;
  if (!model.is_named() &&
      (!model.GraphHas({"GridSample"}) || logits.columns == classes_of_the_other))
    return Unlike(kDetrOutputs);
  const bool has_sigmoid = model.FormOf(logits) == Scores::Form::kProbabilities;
  return SetHead(model, {.classes = logits, .form = model.FormOf(logits)}, queries->boxes,
                 has_sigmoid ? "classes" : "class logits");
}

absl::StatusOr<Head> MatchDeformableDetr(const Signature& model) {
  return MatchSigmoids(model, 80);
}

// Ultralytics' exports have one output: the box, then all classes or the selected score and class.
absl::StatusOr<Head> MatchRtdetr(const Signature& model) {
  if (model.HasInput(kSizeInput)) return MatchSelectionByNames(model, kDetrOutputs);
  if (model.outputs.size() != 1) return MatchSigmoids(model, 91);
  const std::optional<Field> rows = model.FieldOf(0);
  const bool has_queries =
      rows &&
      (model.GraphHas({"GridSample"}) || MetadataEntry(model.graph, "head") == "RTDETRDecoder" ||
       (model.is_named() && !model.FindGrid(model.TableOf(*rows).rows)));
  if (!has_queries || rows->columns <= 4)
    return Unlike("[1,queries,4+classes] or [1,queries,6], or ", kDetrOutputs);
  const Field boxes = rows->Columns(0, 4);
  if (!model.settings().boxes && !AllOf(model.TableOf(boxes), IsFraction))
    return Invalid("its boxes are not fractions of the input; give `boxes` with --config");
  if (rows->columns != 6 || !HoldsWholeNumbers(model, rows->Columns(5, 1)))
    return SetHead(model, {rows->ColumnsFrom(4)}, boxes, "classes");
  Head head = SetHead(model, SelectedScores(*rows), boxes, "a selected class");
  SPOTTER_ASSIGN_OR_RETURN(head.classes, CountSelectedClasses(model));
  return head;
}

}  // namespace

Family DetrFamily() {
  return {.name = "detr",
          .preprocessing = kDetrPreprocessing,
          .needs_no_nms = true,
          .settings = {"boxes"},
          .match = MatchDetr};
}

Family DeformableDetrFamily() {
  return {.name = "deformable_detr",
          .preprocessing = kDetrPreprocessing,
          .needs_no_nms = true,
          .settings = {"boxes"},
          .match = MatchDeformableDetr};
}

Family RtdetrFamily() {
  return {.name = "rtdetr",
          .preprocessing = {Fit::kStretched, {.scale = kToUnitRange, .pad = 0}},
          .needs_no_nms = true,
          .settings = {"boxes"},
          .match = MatchRtdetr};
}

}  // namespace spotter
