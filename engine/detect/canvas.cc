#include "engine/detect/canvas.h"

#include <algorithm>
#include <cmath>

#include "engine/detect/head.h"

namespace spotter {

Placement FitInCorner(Extent picture, Extent input, bool trim) {
  const double scale =
      std::min(static_cast<double>(input.height) / static_cast<double>(picture.height),
               static_cast<double>(input.width) / static_cast<double>(picture.width));
  Placement placement = {.canvas = input};
  for (const auto axis : {&Extent::height, &Extent::width}) {
    // Ties go to even, as in the publishers' Python.
    const int64_t size =
        std::max<int64_t>(std::llrint(static_cast<double>(picture.*axis) * scale), 1);
    placement.picture.*axis = size;
    if (trim) placement.canvas.*axis = RoundUp(size, kCanvasMultiple);
  }
  return placement;
}

Box ToPicture(const Box& box, const Placement& placement, Extent picture) {
  // Each axis has its own scale, since its size was rounded on its own.
  const auto map = [&](float value, int64_t start, int64_t Extent::*axis) {
    return (value - static_cast<float>(start)) * static_cast<float>(picture.*axis) /
           static_cast<float>(placement.picture.*axis);
  };
  return {map(box.x_min, placement.left, &Extent::width),
          map(box.y_min, placement.top, &Extent::height),
          map(box.x_max, placement.left, &Extent::width),
          map(box.y_max, placement.top, &Extent::height)};
}

Box Clip(const Box& box, Extent picture) {
  const auto clip = [](float value, int64_t size) {
    return std::clamp(value, 0.0f, static_cast<float>(size));
  };
  return {clip(box.x_min, picture.width), clip(box.y_min, picture.height),
          clip(box.x_max, picture.width), clip(box.y_max, picture.height)};
}

}  // namespace spotter
