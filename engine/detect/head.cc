#include "engine/detect/head.h"

#include <algorithm>

namespace spotter {

int64_t CellCount(Extent canvas) {
  int64_t count = 0;
  for (const int64_t stride : kStrides) count += (canvas.height / stride) * (canvas.width / stride);
  return count;
}

Cell CellAt(int64_t index, Extent canvas) {
  const int64_t* stride = kStrides;
  const auto level_size = [&] { return (canvas.height / *stride) * (canvas.width / *stride); };
  for (; index >= level_size(); ++stride) index -= level_size();
  const int64_t columns = canvas.width / *stride;
  const int64_t row = index / columns;
  return {static_cast<float>(index % columns), static_cast<float>(row),
          static_cast<float>(*stride)};
}

std::optional<ScoredClass> BestClass(const float* scores, int64_t classes, float weight,
                                     float min_score) {
  // Nearly every cell ends here, and a count vectorizes where a search does not.
  int passing = 0;
  for (int64_t i = 0; i < classes; ++i) passing += scores[i] * weight >= min_score ? 1 : 0;
  if (passing == 0) return std::nullopt;
  const float* best = std::max_element(scores, scores + classes);
  return ScoredClass{*best * weight, static_cast<int>(best - scores)};
}

}  // namespace spotter
