// 3x3 convolution by Winograd's F(m x m, 3 x 3). The output is cut into cells of m x m pixels. Each
// of a cell's (m + 2)^2 transformed positions is one matrix product over the channels, which takes
// 2.25 times fewer multiplications than the direct sum for m = 2, and 4 times fewer for m = 4.

#include "kernels/cpu/simd/winograd.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/panels.h"

namespace spotter::cpu {
namespace {

using simd::kTileRows;
using simd::kWordBytes;
using simd::OutputCell;
using simd::Word;

constexpr int64_t kMaxCellSide = 4;
// Pixels of a row that an epilogue finishes together: whole cells, and whole tiles.
constexpr int64_t kRunPixels = 24;
// m = 4 stores four times the weights. Layers with more channel pairs than this work on small
// maps, where fetching those weights takes as long as the multiplications saved.
constexpr int64_t kMaxPairsForLargeCells = int64_t{128} * 128;

// A block's transformed input should stay in L2, but hold enough cells to pay for fetching the
// weights.
constexpr int64_t kBlockFloats = 49152;
constexpr int64_t kMinBlockCells = 30;
constexpr int64_t kMaxBlockCells = 60;

class WinogradFilter : public Filter {
 public:
  WinogradFilter(const ConvolutionDesc& desc, const float* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa),
        channels_(desc.weights.channels()),
        filters_(desc.weights.shape[0]),
        packing_(FloatPacking(desc, isa)),
        // Large cells magnify rounding errors too much for BF16.
        m_(packing_ == simd::Packing::kFloat && channels_ * filters_ <= kMaxPairsForLargeCells ? 4
                                                                                               : 2),
        positions_((m_ + 2) * (m_ + 2)),
        depth_(simd::WordsFor(channels_, packing_)),
        gemm_(simd::SelectGemm(isa, packing_, filters_)),
        zeros_(channels_) {
    const int64_t size = RoundUp(filters_ * channels_, simd::kMaxLanes);
    std::vector<float> taps(9 * size);
    for (int64_t i = 0; i < 9 * filters_; ++i)
      std::copy_n(weights + i * channels_, channels_, &taps[i % 9 * size + i / 9 * channels_]);
    std::vector<float> transformed(positions_ * size);
    Transforms(DataType::kF32).transform_weights(taps.data(), size, transformed.data());
    const int64_t panels_size = PackedSize(gemm_, filters_, depth_);
    auto* panels = panels_.Reserve<Word>(positions_ * panels_size);
    for (int64_t position = 0; position < positions_; ++position) {
      PackPanels(gemm_, AsWords(std::span(&transformed[position * size], size), packing_).data(),
                 depth_, filters_, depth_, panels + position * panels_size);
    }
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const simd::Epilogue epilogue = EpilogueFor(desc, buffers);
    const simd::WinogradKernels transforms = Transforms(desc.input.type);
    const Extent grid = Grid(desc);
    const int64_t block_cells =
        std::clamp(kBlockFloats / (positions_ * depth_), kMinBlockCells, kMaxBlockCells);
    const EvenSplit cells = SplitIntoTiles(desc.output.batch() * grid.height * grid.width);
    const ProductTasks tasks(cells.parts(), block_cells / kTileRows, filters_, gemm_.panel_width,
                             context.threads());
    context.ParallelFor(tasks.count(), [&](int64_t index, Buffer& scratch) {
      RunTask(desc, transforms, buffers.input, epilogue, cells, tasks[index], scratch);
    });
  }

 private:
  simd::WinogradKernels Transforms(DataType input) const {
    return simd::SelectWinograd(
        isa(), static_cast<int>(m_), input,
        packing_ == simd::Packing::kFloat ? DataType::kF32 : DataType::kBF16);
  }

  Extent Grid(const ConvolutionDesc& desc) const {
    return {CeilDiv(desc.output.height(), m_), CeilDiv(desc.output.width(), m_)};
  }

  // Transforms the input under neighbouring cells, and says where each one's output goes.
  void TransformCells(const ConvolutionDesc& desc, const simd::WinogradKernels& transforms,
                      const void* input, int64_t first, std::span<OutputCell> cells, Word* output,
                      int64_t cell_pitch, int64_t position_pitch) const {
    const Extent grid = Grid(desc);
    const Extent out = desc.output.extent();
    const int64_t pitch = desc.input.pitch() * SizeOf(desc.input.type);
    int64_t column = first % grid.width;
    for (int64_t row = first / grid.width; !cells.empty(); ++row, column = 0) {
      const int64_t picture = row / grid.height;
      const int64_t top = row % grid.height * m_;
      const int64_t count = std::min(grid.width - column, std::ssize(cells));
      transforms.transform_input(
          {.picture = static_cast<const std::byte*>(input) +
                      picture * desc.input.height() * desc.input.width() * pitch,
           .size = desc.input.extent(),
           .pitch = pitch,
           .channels = channels_,
           .zeros = reinterpret_cast<const std::byte*>(zeros_.data()),
           .top = top - desc.window.pad_before.height,
           .left = column * m_ - desc.window.pad_before.width,
           .count = count,
           .output = reinterpret_cast<std::byte*>(output),
           .cell_pitch = cell_pitch * kWordBytes,
           .position_pitch = position_pitch * kWordBytes});
      for (int64_t i = 0, left = column * m_; i < count; ++i, left += m_) {
        cells[i] = {(picture * out.height + top) * out.width + left, out.width,
                    std::min(m_, out.height - top), std::min(m_, out.width - left)};
      }
      output += count * cell_pitch;
      cells = cells.subspan(count);
    }
  }

  void RunTask(const ConvolutionDesc& desc, const simd::WinogradKernels& transforms,
               const void* input, const simd::Epilogue& epilogue, const EvenSplit& split,
               const ProductTasks::Task& task, Buffer& scratch) const {
    // An odd number of cache lines between positions spreads them over all cache sets.
    const auto odd_lines = [](int64_t floats) { return floats | simd::kMaxLanes; };
    const int64_t first_cell = split.begin(task.first_tile);
    const int64_t cell_count = split.begin(task.first_tile + task.tiles) - first_cell;
    const int64_t input_pitch = simd::WordsFor(RoundUp(channels_, simd::kMaxLanes), packing_);
    const int64_t input_positions = odd_lines(RoundUp(cell_count * input_pitch, simd::kMaxLanes));

    const int64_t sums_pitch = std::min(kMaxBlockColumns, RoundUp(filters_, simd::kMaxLanes));
    const int64_t sums_positions = odd_lines(cell_count * sums_pitch);
    auto* transformed = scratch.Reserve<float>(positions_ * (input_positions + sums_positions));
    float* sums = transformed + positions_ * input_positions;

    OutputCell cells[kMaxBlockCells];
    TransformCells(desc, transforms, input, first_cell, std::span(cells, cell_count),
                   reinterpret_cast<Word*>(transformed), input_pitch, input_positions);

    const int64_t panels_size = PackedSize(gemm_, filters_, depth_);
    for (int64_t column = task.first_column; column < task.end_column;
         column += BlockColumns(gemm_)) {
      const int64_t columns = std::min(BlockColumns(gemm_), task.end_column - column);
      simd::GemmJob product = {.block = {.count = cell_count,
                                         .input = {.step = input_pitch * kWordBytes},
                                         .pixels = {.step = 1},
                                         .taps = {.length = depth_}},
                               .panel_width = gemm_.panel_width,
                               .depth = depth_,
                               .columns = columns,
                               .to = {.pitch = sums_pitch * kWordBytes}};
      for (int64_t position = 0; position < positions_; ++position) {
        product.input = reinterpret_cast<std::byte*>(transformed + position * input_positions);
        product.weights = panels_.data<Word>() + position * panels_size + column * depth_;
        product.to.output = reinterpret_cast<std::byte*>(sums + position * sums_positions);
        gemm_.multiply(product);
      }
      FinishCells(transforms,
                  {sums, sums_pitch, sums_positions, std::span(cells, cell_count), columns}, column,
                  epilogue);
    }
  }

  void FinishCells(const simd::WinogradKernels& transforms, simd::CellSums sums,
                   int64_t first_channel, const simd::Epilogue& epilogue) const {
    if (epilogue.IsDirect(sums.channels))
      return transforms.transform_output(sums, epilogue.destination->From(first_channel));
    // Otherwise neighbouring cells make a few rows of pixels in a buffer.
    alignas(Buffer::kAlignment) float values[kMaxCellSide * kRunPixels * kMaxBlockColumns];
    OutputCell places[kRunPixels];
    for (std::span<const OutputCell> left = sums.cells; !left.empty();) {
      const OutputCell& first = left.front();
      int64_t count = 0;
      int64_t width = 0;
      for (; count < std::ssize(left) && width < kRunPixels && width == count * m_ &&
             left[count].rows == first.rows && left[count].first_pixel == first.first_pixel + width;
           ++count) {
        places[count] = {width, kRunPixels, m_, m_};
        width += left[count].columns;
      }
      sums.cells = std::span(places, count);
      transforms.transform_output(
          sums, {reinterpret_cast<std::byte*>(values), kMaxBlockColumns * kWordBytes});
      for (int64_t y = 0; y < first.rows; ++y) {
        epilogue.Finish({values + y * kRunPixels * kMaxBlockColumns,
                         kMaxBlockColumns,
                         {first.first_pixel + y * first.row_pitch, 1, width},
                         first_channel,
                         sums.channels});
      }
      sums.values += count * sums.cell_pitch;
      left = left.subspan(count);
    }
  }

  int64_t channels_;
  int64_t filters_;
  simd::Packing packing_;
  int64_t m_;
  int64_t positions_;
  int64_t depth_;  // Words for the channels.
  simd::GemmKernel gemm_;
  std::vector<float> zeros_;
  Buffer panels_;  // [position][panel]
};

}  // namespace

std::shared_ptr<const Filter> PackWinograd(const ConvolutionDesc& desc, const float* weights,
                                           const void* bias, Isa isa) {
  return std::make_shared<WinogradFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
