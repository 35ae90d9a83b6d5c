#include "tests/support/box_transform_cases.h"

#include <cmath>

#include "kernels/reference/elements.h"
#include "kernels/reference/operators.h"

namespace spotter::test {

BoxTransformDesc BoxTransformOf(DataType type, int64_t boxes, int64_t classes) {
  BoxTransformDesc desc = {.boxes = {type, {boxes, 4}},
                           .deltas = {type, {boxes, 4 * classes}},
                           .output = {type, {boxes, 4 * classes}},
                           .image_width = 800,
                           .image_height = 600};
  if (type == DataType::kQAsymm16) {
    desc.boxes.quantization = desc.output.quantization = {0.125f, 0};
    desc.deltas.type = DataType::kQAsymm8;
    desc.deltas.quantization = {1.0f / 255, 127};
  }
  return desc;
}

std::vector<BoxTransformDesc> BoxTransformMatrix() {
  struct Row {
    float width, height, scale;
    bool apply_scale, weighted, corrected;
  };
  constexpr Row kRows[] = {{20, 20, 2, true, false, false},    {128, 128, 4, true, false, false},
                           {800, 600, 1, false, false, false}, {800, 600, 2, true, true, false},
                           {800, 600, 4, false, true, false},  {800, 600, 4, false, true, true}};
  constexpr std::pair<int, int> kSizes[] = {{1, 9},   {2, 9},    {1, 10},
                                            {20, 10}, {100, 10}, {200, 10}};
  std::vector<BoxTransformDesc> matrix;
  for (const DataType type : {DataType::kF32, DataType::kF16, DataType::kQAsymm16}) {
    for (const auto& [boxes, classes] : kSizes) {
      for (const Row& row : kRows) {
        BoxTransformDesc& desc = matrix.emplace_back(BoxTransformOf(type, boxes, classes));
        desc.image_width = row.width;
        desc.image_height = row.height;
        desc.scale = row.scale;
        desc.apply_scale = row.apply_scale;
        if (row.weighted) desc.weights = {1, 0.5f, 1.5f, 2};
        desc.correct_transform_coords = row.corrected;
      }
    }
  }
  return matrix;
}

BoxTransformCase::BoxTransformCase(const BoxTransformDesc& desc, Random& random)
    : boxes(desc.boxes), deltas(desc.deltas), expected(desc.output) {
  for (int axis = 0; axis < 2; ++axis) {
    const float size = axis == 0 ? desc.image_width : desc.image_height;
    std::uniform_int_distribution<int> draw(0, static_cast<int>(desc.scale * size) - 1);
    for (int64_t box = 0; box < desc.box_count(); ++box) {
      const double start = draw(random);
      const double length = draw(random) + 1;
      reference::WriteReal(desc.boxes, boxes.data(), 4 * box + axis, start);
      reference::WriteReal(desc.boxes, boxes.data(), 4 * box + axis + 2, start + length - 1);
      for (int64_t k = 0; k < desc.class_count(); ++k) {
        const double target_start = draw(random);
        const double target_length = draw(random) + 1;
        const double shift = (target_start + target_length / 2 - (start + length / 2)) / length;
        const int64_t offset = 4 * (box * desc.class_count() + k) + axis;
        reference::WriteReal(desc.deltas, deltas.data(), offset, shift);
        reference::WriteReal(desc.deltas, deltas.data(), offset + 2,
                             std::log(target_length / length));
      }
    }
  }
  reference::BoxTransform(desc, boxes.data(), deltas.data(), expected.data());
}

testing::AssertionResult BoxTransformCase::Accepts(const TestTensor& output) const {
  switch (expected.desc().type) {
    case DataType::kF32:
      return Matches(output, expected, {.abs = 0.001, .rel = 0.01});
    case DataType::kF16:
      return Matches(output, expected, {.abs = 0.02, .rel = 0.2, .may_miss = 0.03});
    default:
      return Matches(output, expected, {.abs = 1});
  }
}

}  // namespace spotter::test
