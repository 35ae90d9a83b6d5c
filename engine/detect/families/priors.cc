// Face detectors in the manner of SSD. Each cell has a few priors, and each prior has a softmax
// over the background and a face, and offsets that move and stretch it. UltraFace's usual export
// applies the offsets itself, under the same output names. RetinaFace adds five landmarks.

#include <algorithm>

#include "engine/detect/family.h"

namespace spotter {
namespace {

constexpr int64_t kLandmarks = 5;

struct Priors {
  // Centre, then size, in pixels.
  std::array<float, 4> At(const Cell& cell, Extent canvas) const {
    const auto [width, height] = anchors[cell.level][cell.anchor];
    if (!spread)
      return {(cell.x + 0.5f) * cell.stride, (cell.y + 0.5f) * cell.stride, width, height};
    const Extent map = MapSize(canvas, strides[cell.level]);
    const auto full_width = static_cast<float>(canvas.width);
    const auto full_height = static_cast<float>(canvas.height);
    return {(cell.x + 0.5f) * full_width / static_cast<float>(map.width),
            (cell.y + 0.5f) * full_height / static_cast<float>(map.height),
            std::min(width, full_width), std::min(height, full_height)};
  }

  Strides strides;
  Anchors anchors;
  // Each level's cells share the canvas evenly, and no prior is larger than that.
  bool spread = false;
};

Anchors Squares(std::initializer_list<std::initializer_list<float>> levels) {
  Anchors anchors;
  for (const std::initializer_list<float>& sides : levels) {
    anchors.emplace_back();
    for (const float side : sides) anchors.back().push_back({side, side});
  }
  return anchors;
}

Locator PriorOffsets(const Priors& priors, std::array<float, 2> variances) {
  return {{BoxForm::kCentreAndLogSize, variances[0], variances[1]},
          [priors](const Cell& cell, Extent canvas) {
            const auto [x, y, width, height] = priors.At(cell, canvas);
            return Anchor{x, y, width, height, width, height};
          }};
}

absl::StatusOr<Head> MatchPriors(const Signature& model, Priors priors, bool has_landmarks) {
  const HeadSettings& settings = model.settings();
  priors.strides = settings.strides.value_or(priors.strides);
  priors.anchors = settings.anchors.value_or(priors.anchors);
  if (priors.strides.size() != priors.anchors.size()) {
    if (!model.is_named()) return Unlike();
    return model.description.Error(settings.anchors ? "anchors" : "strides", "there are ",
                                   priors.strides.size(), " strides, but ", priors.anchors.size(),
                                   " lists of anchors");
  }
  Grid grid;
  for (size_t i = 0; i < priors.strides.size(); ++i)
    grid.levels.push_back({priors.strides[i], std::ssize(priors.anchors[i])});
  const int64_t rows = grid.RowCount(model.canvas);
  const std::optional<Field> scores = model.FindField(rows, 2);
  const std::optional<Field> boxes = model.FindField(rows, 4);
  const std::optional<Field> landmarks = model.FindField(rows, 2 * kLandmarks);
  if (!scores || !boxes || landmarks.has_value() != has_landmarks ||
      model.outputs.size() != (has_landmarks ? 3 : 2)) {
    return Unlike("scores [1,", rows, ",2], boxes [1,", rows, ",4]",
                  has_landmarks ? absl::StrCat(", landmarks [1,", rows, ",10]") : "");
  }
  std::optional<BoxCoding> coding = CodingThatFollows(grid, model.TableOf(*boxes), model.canvas);
  if (model.TailHas(boxes->output, {"Exp"})) coding = coding.value_or(BoxCoding::kCornerFractions);
  if (settings.boxes) coding = settings.boxes;
  return Head{.classes = 1,
              .landmarks = has_landmarks ? kLandmarks : 0,
              .branches = {{.scores = {scores->Columns(1, 1)},
                            .boxes = *boxes,
                            .landmarks = landmarks,
                            .grid = grid,
                            .locate = coding ? Finished(*coding)
                                             : PriorOffsets(priors, settings.variances.value_or(
                                                                        std::array{0.1f, 0.2f}))}},
              .reading = absl::StrCat("a score and ", coding ? ToString(*coding) : "offsets",
                                      " for each prior")};
}

absl::StatusOr<Head> MatchUltraface(const Signature& model) {
  return MatchPriors(model,
                     {.strides = {8, 16, 32, 64},
                      .anchors = Squares({{10, 16, 24}, {32, 48}, {64, 96}, {128, 192, 256}}),
                      .spread = true},
                     /*has_landmarks=*/false);
}

absl::StatusOr<Head> MatchRetinaface(const Signature& model) {
  return MatchPriors(
      model, {.strides = {8, 16, 32}, .anchors = Squares({{16, 32}, {64, 128}, {256, 512}})},
      /*has_landmarks=*/true);
}

}  // namespace

Family UltrafaceFamily() {
  constexpr float kScale = 1.0f / 128;
  return {.name = "ultraface",
          .preprocessing = {Fit::kStretched,
                            {.mean = {127, 127, 127}, .scale = {kScale, kScale, kScale}, .pad = 0},
                            {.height = 240, .width = 320}},
          .usual_labels = FaceLabels,
          .settings = {"strides", "anchors", "variances", "boxes"},
          .match = MatchUltraface};
}

Family RetinafaceFamily() {
  return {.name = "retinaface",
          .preprocessing = {Fit::kCorner, {.bgr = true, .mean = {104, 117, 123}, .pad = 0}},
          .usual_labels = FaceLabels,
          .settings = {"strides", "anchors", "variances", "boxes"},
          .match = MatchRetinaface};
}

}  // namespace spotter
