#include "kernels/cpu/convolution/product.h"

#include <algorithm>

namespace spotter::cpu {
namespace {

using simd::kTileRows;

using simd::Word;

// A task's tiles share each panel of weights while it is in the cache.
constexpr int64_t kTaskTiles = 8;
// Weights this large come from far away, and are worth sharing more widely.
constexpr int64_t kLargeWeightsWords = 65536;
constexpr int64_t kMaxTaskTiles = 40;

// A tile with this much work is finished at once, so that its stores drain while the next is
// multiplied. With less the calls would cost more, and a whole task's sums are finished together.
bool IsDeep(const simd::GemmKernel& kernel, int64_t depth) {
  constexpr int64_t kVectorsPerRow = 128;
  return depth * (kernel.panel_width / kernel.lanes) >= kVectorsPerRow;
}

}  // namespace

PatchProduct::PatchProduct(const ConvolutionDesc& desc, const void* weights, simd::Packing packing,
                           Isa isa)
    : kernel_(simd::SelectGemm(isa, packing, desc.weights.shape[0] / desc.groups)),
      groups_(desc.groups),
      taps_(desc.weights.height() * desc.weights.width()),
      tap_words_(simd::WordsFor(desc.weights.channels(), packing)),
      columns_(desc.weights.shape[0] / desc.groups),
      group_size_(PackedSize(kernel_, columns_, depth())) {
  auto* panels = panels_.Reserve<Word>(desc.groups * group_size_);
  for (int64_t group = 0; group < desc.groups; ++group) {
    PackPanels(kernel_, static_cast<const Word*>(weights) + group * columns_ * depth(), depth(),
               columns_, depth(), panels + group * group_size_);
  }
}

void PatchProduct::Run(Context& context, const Job& job) const {
  const bool large = IsDeep(kernel_, depth()) && group_size_ >= kLargeWeightsWords;
  // Narrow rows of sums leave room for more of them.
  const int64_t most_tiles =
      large ? kMaxTaskTiles
            : kTaskTiles *
                  std::max<int64_t>(kMaxBlockColumns / RoundUp(columns_, simd::kMaxLanes), 1);
  const ProductTasks tasks(job.patches.tile_count(), most_tiles, columns_, kernel_.panel_width,
                           context.threads());
  context.ParallelRanges(tasks.count() * groups_,
                         most_tiles * kTileRows * depth() * columns_ / kernel_.panel_width,
                         [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
                           for (int64_t index = begin; index < end; ++index) {
                             RunTask(job, tasks[index / groups_], index % groups_);
                           }
                         });
}

void PatchProduct::RunTask(const Job& job, const ProductTasks::Task& task, int64_t group) const {
  const bool deep = IsDeep(kernel_, depth());
  int64_t offsets[kMaxTaskTiles * kTileRows];
  int64_t pixels[kMaxTaskTiles * kTileRows];
  Patches::Stretch stretches[kMaxTaskTiles];
  size_t stretch_count = 0;
  for (int64_t tile = 0, row = 0; tile < task.tiles; ++stretch_count) {
    const Patches::Stretch& stretch = stretches[stretch_count] = job.patches.Describe(
        task.first_tile + tile, task.tiles - tile, offsets + row, pixels + row);
    tile += stretch.tiles;
    row += stretch.pixels;
  }

  alignas(Buffer::kAlignment) Word sums[simd::kMaxSums];
  static_assert((kTaskTiles + 1) * kTileRows * kMaxBlockColumns <= simd::kMaxSums);
  simd::Epilogue epilogue = job.epilogue;
  const int64_t block_columns = deep ? kernel_.panel_width : BlockColumns(kernel_);
  for (int64_t column = task.first_column; column < task.end_column; column += block_columns) {
    const int64_t columns = std::min(block_columns, task.end_column - column);
    simd::GemmJob product = {
        .walk = job.patches.walk(),
        .input = static_cast<const Word*>(job.input) + group * tap_words_,
        .weights = panels_.data<Word>() + group * group_size_ + column * depth(),
        .panel_width = kernel_.panel_width,
        .depth = depth(),
        .columns = columns,
        .sums = sums,
        .sums_pitch = RoundUp(columns, simd::kMaxLanes),
        .direct = epilogue.direct ? &epilogue : nullptr,
        .first_channel = group * columns_ + column};
    const int64_t deep_rows = columns <= kernel_.narrow_width ? simd::kNarrowTileRows : kTileRows;
    int64_t row = 0;
    for (const Patches::Stretch& stretch : std::span(stretches, stretch_count)) {
      epilogue.sum_bias = job.epilogue.sum_bias + stretch.region * job.bias_pitch;
      product.taps = stretch.taps;
      for (const int64_t end = row + stretch.pixels; row != end;) {
        // The product shares out a last few rows better if it sees them with the tile before.
        const int64_t rows =
            deep && !epilogue.direct && end - row > deep_rows + 2 ? deep_rows : end - row;
        product.offsets = std::span(offsets + row, rows);
        product.pixels = pixels + row;
        kernel_.multiply(product);
        if (!epilogue.direct)
          epilogue.Finish({sums, product.sums_pitch, std::span(pixels + row, rows),
                           product.first_channel, columns});
        row += rows;
      }
    }
  }
}

}  // namespace spotter::cpu
