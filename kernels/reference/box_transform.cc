#include <algorithm>
#include <cmath>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::reference {

void BoxTransform(const BoxTransformDesc& desc, const void* boxes, const void* deltas,
                  void* output) {
  const double last[] = {desc.last_x(), desc.last_y()};
  const double rescale = desc.apply_scale ? desc.scale : 1;
  const double correction = desc.correct_transform_coords ? 1 : 0;
  for (int64_t index = 0; index < desc.box_count() * desc.class_count(); ++index) {
    const int64_t box = index / desc.class_count();
    for (int axis = 0; axis < 2; ++axis) {
      const auto corner = [&](int i) {
        return ReadReal(desc.boxes, boxes, 4 * box + i) / desc.scale;
      };
      const auto delta = [&](int i) {
        return ReadReal(desc.deltas, deltas, 4 * index + i) / desc.weights[i];
      };
      const auto write = [&](int i, double value) {
        WriteReal(desc.boxes, output, 4 * index + i, rescale * std::clamp(value, 0.0, last[axis]));
      };
      const double size = corner(axis + 2) - corner(axis) + 1;
      const double centre = corner(axis) + size / 2 + size * delta(axis);
      const double grown = size * std::exp(std::min<double>(delta(axis + 2), desc.max_log_growth));
      write(axis, centre - grown / 2);
      write(axis + 2, centre + grown / 2 - correction);
    }
  }
}

}  // namespace spotter::reference
