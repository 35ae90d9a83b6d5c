// 3x3 convolution by Winograd's F(m x m, 3 x 3). The output is cut into cells of m x m pixels. Each
// of a cell's (m + 2)^2 transformed positions is one matrix product over the channels, which takes
// 2.25 times fewer multiplications than the direct sum for m = 2, and 4 times fewer for m = 4.

#include "kernels/cpu/simd/winograd.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/panels.h"

namespace spotter::cpu {
namespace {

using simd::kTileRows;
using simd::Word;

constexpr int64_t kMaxPositions = 36;
constexpr int64_t kMaxCellPixels = 16;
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
        m_(channels_ * filters_ <= kMaxPairsForLargeCells ? 4 : 2),
        positions_((m_ + 2) * (m_ + 2)),
        gemm_(simd::SelectGemm(isa, simd::Packing::kFloat, filters_)),
        transforms_(simd::SelectWinograd(isa, static_cast<int>(m_))),
        zeros_(channels_) {
    // The transform is the same for every weight, so it can run on panels that are already packed.
    const int64_t size = PackedSize(gemm_, filters_, channels_);
    std::vector<float> taps(9 * size);
    for (int64_t tap = 0; tap < 9; ++tap) {
      PackPanels(gemm_, weights + tap * channels_, 9 * channels_, filters_, channels_,
                 &taps[tap * size]);
    }
    transforms_.transform_weights(taps.data(), size, panels_.Reserve<float>(positions_ * size));
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const simd::Epilogue epilogue = EpilogueFor(desc, buffers);
    const Extent grid = Grid(desc);
    const int64_t block_cells =
        std::clamp(kBlockFloats / (positions_ * channels_), kMinBlockCells, kMaxBlockCells);
    const EvenSplit cells = SplitIntoTiles(desc.output.batch() * grid.height * grid.width);
    const ProductTasks tasks(cells.parts(), block_cells / kTileRows, filters_, gemm_.panel_width,
                             context.threads());
    context.ParallelFor(tasks.count(), [&](int64_t index, Buffer& scratch) {
      RunTask(desc, static_cast<const float*>(buffers.input), epilogue, cells, tasks[index],
              scratch);
    });
  }

 private:
  Extent Grid(const ConvolutionDesc& desc) const {
    return {CeilDiv(desc.output.height(), m_), CeilDiv(desc.output.width(), m_)};
  }

  // Transforms the input under one cell, and says where that cell's output goes.
  OutputCell TransformCell(const ConvolutionDesc& desc, const float* input, int64_t cell,
                           float* output, int64_t position_pitch) const {
    const Extent grid = Grid(desc);
    const int64_t left = cell % grid.width * m_;
    const int64_t top = cell / grid.width % grid.height * m_;
    const int64_t picture = cell / grid.width / grid.height;
    const auto [height, width] = desc.input.extent();
    const int64_t pitch = desc.input.pitch();
    const int64_t first_x = left - desc.window.pad_before.width;
    const int64_t first_y = top - desc.window.pad_before.height;
    const float* pixels[kMaxPositions];
    const float** pixel = pixels;
    for (int64_t y = first_y; y < first_y + m_ + 2; ++y) {
      for (int64_t x = first_x; x < first_x + m_ + 2; ++x) {
        const bool real = y >= 0 && y < height && x >= 0 && x < width;
        *pixel++ = real ? input + ((picture * height + y) * width + x) * pitch : zeros_.data();
      }
    }
    transforms_.transform_input(pixels, channels_, output, position_pitch);
    const Extent out = desc.output.extent();
    return {(picture * out.height + top) * out.width + left, out.width,
            std::min(m_, out.height - top), std::min(m_, out.width - left)};
  }

  void RunTask(const ConvolutionDesc& desc, const float* input, const simd::Epilogue& epilogue,
               const EvenSplit& split, const ProductTasks::Task& task, Buffer& scratch) const {
    // An odd number of cache lines between positions spreads them over all cache sets.
    const auto odd_lines = [](int64_t floats) { return floats | simd::kMaxLanes; };
    const int64_t first_cell = split.begin(task.first_tile);
    const int64_t cell_count = split.begin(task.first_tile + task.tiles) - first_cell;
    const int64_t input_pitch = RoundUp(channels_, simd::kMaxLanes);
    const int64_t input_positions = odd_lines(cell_count * input_pitch);

    const int64_t sums_pitch = std::min(kMaxBlockColumns, RoundUp(filters_, simd::kMaxLanes));
    const int64_t sums_positions = odd_lines(cell_count * sums_pitch);
    auto* transformed = scratch.Reserve<float>(positions_ * (input_positions + sums_positions) +
                                               kTileRows * sums_pitch);
    float* sums = transformed + positions_ * input_positions;

    OutputCell cells[kMaxBlockCells];
    for (int64_t i = 0; i < cell_count; ++i) {
      cells[i] = TransformCell(desc, input, first_cell + i, transformed + i * input_pitch,
                               input_positions);
    }
    simd::Tile tiles[kMaxBlockCells / kTileRows];
    for (int64_t t = 0, cell = 0; t < task.tiles; ++t) {
      tiles[t] = {.rows = split.size(task.first_tile + t), .length = channels_};
      for (int64_t r = 0; r < tiles[t].rows; ++r) tiles[t].offsets[r] = cell++ * input_pitch;
    }

    const int64_t panels_size = PackedSize(gemm_, filters_, channels_);
    for (int64_t column = task.first_column; column < task.end_column;
         column += BlockColumns(gemm_)) {
      const int64_t columns = std::min(BlockColumns(gemm_), task.end_column - column);
      for (int64_t position = 0; position < positions_; ++position) {
        gemm_.multiply(
            {.tiles = std::span(tiles, task.tiles),
             .input = reinterpret_cast<const Word*>(transformed) + position * input_positions,
             .weights = panels_.data<Word>() + position * panels_size + column * channels_,
             .panel_width = gemm_.panel_width,
             .depth = channels_,
             .columns = columns,
             .sums = reinterpret_cast<Word*>(sums + position * sums_positions),
             .sums_pitch = sums_pitch});
      }
      for (int64_t i = 0; i < cell_count; ++i) {
        FinishCell(cells[i], sums + i * sums_pitch, sums_positions, epilogue, column, columns);
      }
    }
  }

  void FinishCell(const OutputCell& cell, const float* sums, int64_t position_pitch,
                  const simd::Epilogue& epilogue, int64_t column, int64_t columns) const {
    alignas(Buffer::kAlignment) float values[kMaxCellPixels * kMaxBlockColumns];
    transforms_.transform_output(sums, position_pitch, columns, values, kMaxBlockColumns);
    int64_t pixels[kMaxCellPixels];
    // The rows of a cell that has its whole width go in one call.
    const int64_t rows_at_once = cell.columns == m_ ? cell.rows : 1;
    for (int64_t first = 0; first < cell.rows; first += rows_at_once) {
      int64_t* pixel = pixels;
      for (int64_t y = first; y < first + rows_at_once; ++y) {
        for (int64_t x = 0; x < cell.columns; ++x)
          *pixel++ = cell.first_pixel + y * cell.row_pitch + x;
      }
      epilogue.Finish({values + first * m_ * kMaxBlockColumns, kMaxBlockColumns,
                       std::span(pixels, pixel), column, columns});
    }
  }

  int64_t channels_;
  int64_t filters_;
  int64_t m_;
  int64_t positions_;
  simd::GemmKernel gemm_;
  simd::WinogradKernels transforms_;
  std::vector<float> zeros_;
  Buffer panels_;  // [position][panel]
};

}  // namespace

std::shared_ptr<const Filter> PackWinograd(const ConvolutionDesc& desc, const float* weights,
                                           const void* bias, Isa isa) {
  return std::make_shared<WinogradFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
