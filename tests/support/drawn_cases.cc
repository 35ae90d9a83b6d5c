#include "tests/support/drawn_cases.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "tests/support/generators.h"

namespace spotter::test {
namespace {

int Pick(Random& random, int low, int high) {
  return std::uniform_int_distribution(low, high)(random);
}

Extent RandomExtent(Random& random) {
  return {Pick(random, 1, 1 << Pick(random, 0, 7)), Pick(random, 1, 1 << Pick(random, 0, 8))};
}

}  // namespace

Source RandomRgb(Random& random) {
  PixelLayout layout = {.size = RandomExtent(random),
                        .pixel_stride = Pick(random, 1, 4),
                        .reduction = 1 << Pick(random, 0, 2)};
  const auto [height, width] = layout.stored();
  layout.row_stride = width * layout.pixel_stride + Pick(random, 0, 9);
  for (int32_t& offset : layout.rgb) offset = Pick(random, 0, layout.pixel_stride - 1);
  return {layout, (height - 1) * layout.row_stride + width * layout.pixel_stride};
}

Source RandomYuv(Random& random) {
  YuvLayout layout = {.size = RandomExtent(random),
                      .encoding = static_cast<YuvEncoding>(Pick(random, 0, 3))};
  int64_t bytes = 0;
  for (SamplePlane& plane : layout.planes) {
    plane = {.offset = Pick(random, 0, 99),
             .sample_stride = Pick(random, 1, 4),
             .reduction = {1 << Pick(random, 0, 2), Pick(random, 1, 4)}};
    const auto [height, width] = plane.stored(layout.size);
    const int64_t row = (width - 1) * plane.sample_stride + 1;
    plane.row_stride = row + Pick(random, 0, 9);
    bytes = std::max(bytes, plane.offset + (height - 1) * plane.row_stride + row);
  }
  return {layout, bytes};
}

LetterboxDesc RandomLetterbox(Random& random, const SourceLayout& source) {
  const auto draw = [&](int high) { return Pick(random, 0, high); };
  Placement placement = {.picture = RandomExtent(random), .top = draw(3), .left = draw(20)};
  placement.canvas = {placement.top + placement.picture.height + draw(3),
                      placement.left + placement.picture.width + draw(20)};
  const auto [height, width] = ExtentOf(source);
  Rect crop = {draw(height - 1), draw(width - 1)};
  crop.size = {Pick(random, 1, height - crop.top), Pick(random, 1, width - crop.left)};
  return {source,
          {draw(1) == 1, draw(1) == 1, draw(1) == 1},
          placement,
          {draw(1) == 1, {10, 50, 90}, {1, -1, 1}, 7},
          draw(1) == 1 ? std::optional(crop) : std::nullopt};
}

TestTensor DrawOperand(DataType type, const Shape& shape, bool may_repeat, Strided& operand,
                       Random& random) {
  std::vector<int> order(shape.size());
  std::ranges::iota(std::views::reverse(order), 0);
  if (Draw(0, 1) == 1) std::ranges::shuffle(order, random);
  operand = {type, Shape(shape.size()), operand.quantization};
  int64_t size = 1;
  for (const int axis : order) {
    if (may_repeat && Draw(0, 4) == 0) continue;
    operand.strides[axis] = size + (Draw(0, 5) == 0 ? 1 : 0);
    size += operand.strides[axis] * (shape[axis] - 1);
  }
  return TestTensor({type, {size}}).FillUniform(random, 1, 100);
}

PoolingDesc DrawPooling(DataType narrow_type) {
  PoolingDesc desc = {.mode = static_cast<PoolingMode>(Draw(0, 2)), .kernel = DrawExtent(1, 13)};
  const auto padding = [&] {
    return Extent{Draw(0, desc.kernel.height - 1), Draw(0, desc.kernel.width - 1)};
  };
  desc.window = {.stride = DrawExtent(1, 3), .pad_before = padding(), .pad_after = padding()};
  using enum DataType;
  const DataType type =
      desc.mode == PoolingMode::kMax ? *rc::gen::element(kF32, narrow_type, kQAsymm8) : kF32;
  desc.output =
      desc.input = {type, {Draw(1, 2), Draw(1, 40), Draw(1, 24), Draw(1, 24)}, Layout::kNhwc};
  const auto extent = OutputExtent(desc.window, desc.kernel, desc.input.extent());
  RC_PRE(extent.ok());
  desc.output.shape[2] = extent->height;
  desc.output.shape[3] = extent->width;
  DrawPixelStride(desc.input);
  DrawPixelStride(desc.output);
  return desc;
}

}  // namespace spotter::test
