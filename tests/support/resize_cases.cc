#include "tests/support/resize_cases.h"

#include <utility>

#include "kernels/reference/resize.h"

namespace spotter::test {
namespace {

using enum ResizeMode;
using enum DataType;

// Every batch, count of channels (or blocks), and input and output extent from 1 to 4.
void AddSweep(DataType type, Layout layout, int64_t block, std::vector<ResizeDesc>& matrix) {
  for (const ResizeMode mode : {kNearest, kLinear}) {
    for (int code = 0; code < 4096; ++code) {
      const auto digit = [code](int place) { return 1 + ((code >> (2 * place)) & 3); };
      matrix.push_back(ResizeOf(mode, type, layout, digit(5), digit(4) * block,
                                {digit(3), digit(2)}, {digit(1), digit(0)}));
    }
  }
}

TestTensor& Fill(TestTensor& tensor, Random& random) {
  return tensor.desc().type == kU8 ? tensor.FillUniform(random, 0, 255) : tensor.FillNormal(random);
}

Tolerance ToleranceOf(const ResizeDesc& desc) {
  if (desc.mode == kNearest) return {};
  if (desc.input.type == kU8) return {.abs = 1};
  return {.mixed = desc.input.type == kF32 ? 0.001 : 0.01};
}

}  // namespace

ResizeDesc ResizeOf(ResizeMode mode, DataType type, Layout layout, int64_t batch, int64_t channels,
                    Extent from, Extent to) {
  const int64_t block = layout == Layout::kNchw44 ? 4 : layout == Layout::kNchw88 ? 8 : 1;
  const auto tensor = [&](Extent extent) {
    TensorDesc desc = {type, {batch, channels / block, extent.height, extent.width}, layout};
    if (block > 1) desc.shape.push_back(block);
    return desc;
  };
  return {tensor(from), tensor(to), mode};
}

std::vector<ResizeDesc> ResizeImageMatrix() {
  std::vector<ResizeDesc> matrix;
  const auto add = [&](std::initializer_list<ResizeMode> modes, int64_t channels, Extent from,
                       Extent to) {
    for (const ResizeMode mode : modes) {
      for (const DataType type : {kU8, kF32}) {
        matrix.push_back(ResizeOf(mode, type, Layout::kNhwc, 1, channels, from, to));
      }
    }
  };
  add({kLinear}, 1, {6, 6}, {3, 3});
  for (const int64_t channels : {1, 3}) {
    add({kLinear}, channels, {4, 4}, {3, 3});
    add({kLinear}, channels, {4, 6}, {10, 9});
  }
  for (const int64_t side : {8, 32, 128}) {
    add({kNearest}, 3, {side, side}, {side / 2, side / 2});
    add({kNearest}, 1, {side, side}, {8, 8});
    add({kArea, kCubic, kLanczos4}, 3, {side, side}, {8, 8});
  }
  add({kCubic, kLanczos4}, 1, {3, 3}, {500, 600});
  return matrix;
}

std::vector<ResizeDesc> ResizePlanarMatrix() {
  std::vector<ResizeDesc> matrix;
  for (const DataType type : {kF32, kF16}) {
    AddSweep(type, Layout::kNchw, 1, matrix);
    for (const ResizeMode mode : {kNearest, kLinear}) {
      matrix.push_back(ResizeOf(mode, type, Layout::kNchw, 1, 1, {10, 10}, {20, 20}));
      matrix.push_back(ResizeOf(mode, type, Layout::kNchw, 1, 1, {10, 10}, {7, 9}));
      matrix.push_back(ResizeOf(mode, type, Layout::kNchw, 2, 2, {3, 4}, {6, 8}));
      matrix.push_back(ResizeOf(mode, type, Layout::kNchw, 1, 2, {6, 8}, {3, 4}));
    }
  }
  return matrix;
}

std::vector<ResizeDesc> ResizeBlockedMatrix() {
  std::vector<ResizeDesc> matrix;
  AddSweep(kF32, Layout::kNchw44, 4, matrix);
  AddSweep(kF16, Layout::kNchw88, 8, matrix);
  return matrix;
}

ResizeCase::ResizeCase(ResizeDesc description, Random& random)
    : desc(std::move(description)),
      input(desc.input),
      output(desc.output),
      expected(Fill(output, random)) {
  reference::Resize(desc, Fill(input, random).data(), expected.data());
}

testing::AssertionResult ResizeCase::Accepts(const TestTensor& result) const {
  testing::AssertionResult verdict = Matches(result, expected, ToleranceOf(desc));
  if (!verdict)
    verdict << " (" << ToString(desc.mode) << " from " << ToString(desc.input.shape) << ")";
  return verdict;
}

}  // namespace spotter::test
