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
using simd::Word;

constexpr int64_t kMaxPositions = 36;
constexpr int64_t kMaxCellPixels = 16;
// Pixels that are finished together, in whole tiles.
constexpr int64_t kBatchPixels = 3 * kMaxCellPixels;
// m = 4 stores four times the weights. Layers with more channel pairs than this work on small
// maps, where fetching those weights takes as long as the multiplications saved.
constexpr int64_t kMaxPairsForLargeCells = int64_t{128} * 128;

// A block's transformed input should stay in L2, but hold enough cells to pay for fetching the
// weights.
constexpr int64_t kBlockFloats = 49152;
constexpr int64_t kMinBlockCells = 30;
constexpr int64_t kMaxBlockCells = 60;

// The output pixels of one cell that lie inside the picture.
struct OutputCell {
  int64_t first_pixel;
  int64_t row_pitch;
  int64_t rows;
  int64_t columns;
};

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
    const auto [height, width] = desc.input.extent();
    const Extent out = desc.output.extent();
    const int64_t pixel_bytes = desc.input.pitch() * SizeOf(desc.input.type);
    int64_t left = first % grid.width * m_;
    int64_t top = first / grid.width % grid.height * m_;
    int64_t picture = first / grid.width / grid.height;
    for (OutputCell& cell : cells) {
      const int64_t first_x = left - desc.window.pad_before.width;
      const int64_t first_y = top - desc.window.pad_before.height;
      const void* pixels[kMaxPositions];
      const void** pixel = pixels;
      for (int64_t y = first_y; y < first_y + m_ + 2; ++y) {
        int64_t offset = ((picture * height + y) * width + first_x) * pixel_bytes;
        for (int64_t x = first_x; x < first_x + m_ + 2; ++x, offset += pixel_bytes) {
          const bool real = y >= 0 && y < height && x >= 0 && x < width;
          *pixel++ = real ? static_cast<const void*>(static_cast<const std::byte*>(input) + offset)
                          : zeros_.data();
        }
      }
      transforms.transform_input(pixels, channels_, output,
                                 position_pitch * simd::ValuesPerWord(packing_));
      output += cell_pitch;
      cell = {(picture * out.height + top) * out.width + left, out.width,
              std::min(m_, out.height - top), std::min(m_, out.width - left)};
      if ((left += m_) < out.width) continue;
      left = 0;
      if ((top += m_) >= out.height) top = 0, ++picture;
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
    auto* transformed = scratch.Reserve<float>(positions_ * (input_positions + sums_positions) +
                                               kTileRows * sums_pitch);
    float* sums = transformed + positions_ * input_positions;

    OutputCell cells[kMaxBlockCells];
    TransformCells(desc, transforms, input, first_cell, std::span(cells, cell_count),
                   reinterpret_cast<Word*>(transformed), input_pitch, input_positions);
    int64_t offsets[kMaxBlockCells];
    for (int64_t i = 0; i < cell_count; ++i) offsets[i] = i * input_pitch;

    const int64_t panels_size = PackedSize(gemm_, filters_, depth_);
    for (int64_t column = task.first_column; column < task.end_column;
         column += BlockColumns(gemm_)) {
      const int64_t columns = std::min(BlockColumns(gemm_), task.end_column - column);
      for (int64_t position = 0; position < positions_; ++position) {
        gemm_.multiply(
            {.offsets = std::span(offsets, cell_count),
             .taps = {.length = depth_},
             .input = reinterpret_cast<const Word*>(transformed) + position * input_positions,
             .weights = panels_.data<Word>() + position * panels_size + column * depth_,
             .panel_width = gemm_.panel_width,
             .depth = depth_,
             .columns = columns,
             .sums = reinterpret_cast<Word*>(sums + position * sums_positions),
             .sums_pitch = sums_pitch});
      }
      FinishCells(transforms, std::span(cells, cell_count), {sums, sums_pitch, {}, column, columns},
                  sums_positions, epilogue);
    }
  }

  // `sums` has a row for each cell, and is the first of the positions.
  void FinishCells(const simd::WinogradKernels& transforms, std::span<const OutputCell> cells,
                   const simd::Sums& sums, int64_t position_pitch,
                   const simd::Epilogue& epilogue) const {
    alignas(Buffer::kAlignment) float values[kBatchPixels * kMaxBlockColumns];
    int64_t pixels[kBatchPixels];
    int64_t count = 0;
    const auto* from = static_cast<const float*>(sums.values);
    for (const OutputCell& cell : cells) {
      float* made = values + count * sums.pitch;
      transforms.transform_output(from, position_pitch, sums.channels, made, sums.pitch);
      from += sums.pitch;
      for (int64_t y = 0; y < cell.rows; ++y) {
        // A cell that hangs over the right edge closes its gaps.
        if (cell.columns < m_ && y > 0)
          std::copy_n(made + y * m_ * sums.pitch, cell.columns * sums.pitch,
                      values + count * sums.pitch);
        for (int64_t x = 0; x < cell.columns; ++x)
          pixels[count++] = cell.first_pixel + y * cell.row_pitch + x;
      }
      if (count + m_ * m_ <= kBatchPixels && &cell != &cells.back()) continue;
      epilogue.Finish({values, sums.pitch, std::span(pixels, std::exchange(count, 0)),
                       sums.first_channel, sums.channels});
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
