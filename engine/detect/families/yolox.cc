// One output [1, cells, 5 + classes]: the centre's offset in cells, the logarithm of the size in
// strides, then objectness and classes after the sigmoid.

#include <cmath>

#include <absl/strings/str_join.h>

#include "engine/detect/family.h"
#include "engine/detect/head.h"

namespace spotter {
namespace {

constexpr int64_t kObjectness = 4;
constexpr int64_t kFirstClass = 5;

void Decode(const HeadInput& input, int64_t classes, std::vector<Detection>& candidates) {
  for (int64_t index = 0, cells = CellCount(input.canvas); index < cells; ++index) {
    const float* row = input.outputs[0] + index * (kFirstClass + classes);
    if (row[kObjectness] < input.min_score) continue;
    const auto best = BestClass(row + kFirstClass, classes, row[kObjectness], input.min_score);
    if (!best) continue;
    const Cell cell = CellAt(index, input.canvas);
    const float x = (row[0] + cell.x) * cell.stride;
    const float y = (row[1] + cell.y) * cell.stride;
    const float half_width = std::exp(row[2]) * cell.stride / 2;
    const float half_height = std::exp(row[3]) * cell.stride / 2;
    candidates.push_back({{x - half_width, y - half_height, x + half_width, y + half_height},
                          best->score,
                          best->id});
  }
}

absl::StatusOr<Head> Match(const Signature& signature) {
  if (signature.outputs.size() != 1)
    return Invalid("it has ", signature.outputs.size(), " outputs");
  const Shape& shape = signature.outputs[0].shape;
  const int64_t cells = CellCount(signature.canvas);
  if (shape.size() != 3 || shape[0] != 1 || shape[1] != cells || shape[2] <= kFirstClass) {
    return Invalid("its output is ", ToString(shape), ", not [1,", cells, ",5+classes]");
  }
  if (!signature.tail_arithmetic.empty()) {
    return Invalid("its graph goes on to decode the boxes (",
                   absl::StrJoin(signature.tail_arithmetic, ", "),
                   "); export it without decode_in_inference");
  }
  const int64_t classes = shape[2] - kFirstClass;
  return Head{classes, [classes](const HeadInput& input, std::vector<Detection>& candidates) {
                Decode(input, classes, candidates);
                return absl::OkStatus();
              }};
}

}  // namespace

Family YoloxFamily() {
  return {.name = "yolox",
          .normalization = {.bgr = true, .pad = 114},
          .default_side = 640,
          .match = Match};
}

}  // namespace spotter
