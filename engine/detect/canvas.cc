#include "engine/detect/canvas.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>

namespace spotter {
namespace {

std::string DescribeLevels(const Normalization& normalization) {
  const auto& [bgr, mean, scale, pad] = normalization;
  const char* channels = bgr ? "BGR" : "RGB";
  const auto is_uniform = [](const std::array<float, 3>& v) {
    return v[0] == v[1] && v[1] == v[2];
  };
  if (is_uniform(mean) && is_uniform(scale)) {
    return absl::StrCat(channels, " from ", (0 - mean[0]) * scale[0], " to ",
                        (255 - mean[0]) * scale[0]);
  }
  return absl::StrCat(channels, " with mean ", absl::StrJoin(mean, " "), " and std ",
                      absl::StrJoin({1 / scale[0], 1 / scale[1], 1 / scale[2]}, " "));
}

std::string DescribeFit(const Preprocessing& preprocessing) {
  const auto& [fit, normalization, size, multiple] = preprocessing;
  if (fit == Fit::kUnpadded && multiple != 0)
    return absl::StrCat("unpadded, with sides rounded to a multiple of ", multiple);
  if (fit == Fit::kUnpadded || fit == Fit::kStretched) return "stretched";
  return absl::StrCat(fit == Fit::kCorner ? "top left" : "centred", ", padded with ",
                      normalization.pad,
                      multiple != 0 ? absl::StrCat(" to a multiple of ", multiple) : "");
}

// Calls move(x, y) for the corners and the landmarks.
template <typename Move>
void MovePoints(Detection& detection, const Move& move) {
  move(detection.box.x_min, detection.box.y_min);
  move(detection.box.x_max, detection.box.y_max);
  for (Landmark& landmark : detection.landmarks) move(landmark.x, landmark.y);
}

}  // namespace

std::string ToString(const Preprocessing& preprocessing) {
  return DescribeLevels(preprocessing.normalization) + ", " + DescribeFit(preprocessing);
}

Placement Place(Extent picture, const Preprocessing& preprocessing) {
  const auto& [fit, normalization, input, multiple] = preprocessing;
  if (fit == Fit::kStretched) return {input, input};
  const double scale =
      std::min(static_cast<double>(input.height) / static_cast<double>(picture.height),
               static_cast<double>(input.width) / static_cast<double>(picture.width));
  Placement placement = {.canvas = input};
  for (const auto axis : {&Extent::height, &Extent::width}) {
    // Ties go to even, as in the publishers' Python.
    const int64_t size =
        std::max<int64_t>(std::llrint(static_cast<double>(picture.*axis) * scale), 1);
    placement.picture.*axis = size;
    int64_t& before = axis == &Extent::height ? placement.top : placement.left;
    if (fit == Fit::kCentred) before = (input.*axis - size) / 2;
    if (multiple == 0) continue;
    // Only whole cells go, so that each of the others covers what it does on the whole canvas.
    before %= multiple;
    placement.canvas.*axis = std::min(RoundUp(before + size, multiple), input.*axis);
  }
  if (fit == Fit::kUnpadded) placement.picture = placement.canvas;
  return placement;
}

Extent SizeNeeded(Extent picture, std::span<const Rect> windows,
                  const Preprocessing& preprocessing) {
  Extent needed;
  for (const Rect& window : windows) {
    const Extent placed = Place(window.size, preprocessing).picture;
    for (const auto axis : {&Extent::height, &Extent::width})
      needed.*axis =
          std::max(needed.*axis, CeilDiv(picture.*axis * placed.*axis, window.size.*axis));
  }
  return needed;
}

void MoveToPicture(const Placement& placement, Extent picture, Detection& detection) {
  // Each axis has its own scale, since its size was rounded on its own.
  MovePoints(detection, [&](float& x, float& y) {
    x = (x - static_cast<float>(placement.left)) * static_cast<float>(picture.width) /
        static_cast<float>(placement.picture.width);
    y = (y - static_cast<float>(placement.top)) * static_cast<float>(picture.height) /
        static_cast<float>(placement.picture.height);
  });
}

void MoveOutOf(const Rect& window, Detection& detection) {
  MovePoints(detection, [&](float& x, float& y) {
    x += static_cast<float>(window.left);
    y += static_cast<float>(window.top);
  });
}

Box BoxOf(const Rect& rect) {
  return {static_cast<float>(rect.left), static_cast<float>(rect.top),
          static_cast<float>(rect.left + rect.size.width),
          static_cast<float>(rect.top + rect.size.height)};
}

Box Clip(const Box& box, Extent picture) {
  const auto clip = [](float value, int64_t size) {
    return std::clamp(value, 0.0f, static_cast<float>(size));
  };
  return {clip(box.x_min, picture.width), clip(box.y_min, picture.height),
          clip(box.x_max, picture.width), clip(box.y_max, picture.height)};
}

}  // namespace spotter
