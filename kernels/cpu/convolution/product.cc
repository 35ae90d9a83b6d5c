#include "kernels/cpu/convolution/product.h"

#include <algorithm>

namespace spotter::cpu {
namespace {

using simd::kTileRows;

using simd::Tile;
using simd::Word;

// A block's sums take 12 KiB, so they are still in L1 for the epilogue.
constexpr int64_t kBlockTiles = 8;
constexpr int64_t kBlockRows = kBlockTiles * kTileRows;

}  // namespace

PatchProduct::PatchProduct(const ConvolutionDesc& desc, const void* weights, simd::Packing packing,
                           Isa isa)
    : kernel_(simd::SelectGemm(isa, packing, desc.weights.shape[0] / desc.groups)),
      finish_(simd::SelectFinish(isa, desc.weights.type)),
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
  const ProductTasks tasks(job.patches.tile_count(), kBlockTiles, columns_, kernel_.panel_width,
                           context.threads());
  context.ParallelRanges(tasks.count() * groups_,
                         kBlockRows * depth() * columns_ / kernel_.panel_width,
                         [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
                           for (int64_t index = begin; index < end; ++index) {
                             RunTask(job, tasks[index / groups_], index % groups_);
                           }
                         });
}

void PatchProduct::RunTask(const Job& job, const ProductTasks::Task& task, int64_t group) const {
  Tile tiles[kBlockTiles];
  int64_t pixels[kBlockRows];
  Patches::Stretch stretches[kBlockTiles];
  size_t stretch_count = 0;
  for (int64_t tile = 0, row = 0; tile < task.tiles; ++stretch_count) {
    const Patches::Stretch& stretch = stretches[stretch_count] = job.patches.Describe(
        task.first_tile + tile, std::span(tiles + tile, tiles + task.tiles), pixels + row);
    tile += stretch.tiles;
    row += stretch.pixels;
  }

  alignas(Buffer::kAlignment) Word sums[(kBlockRows + kTileRows) * kMaxBlockColumns];
  simd::Epilogue epilogue = job.epilogue;
  const int64_t block_columns = BlockColumns(kernel_);
  for (int64_t column = task.first_column; column < task.end_column; column += block_columns) {
    const int64_t columns = std::min(block_columns, task.end_column - column);
    const int64_t pitch = RoundUp(columns, simd::kMaxLanes);
    kernel_.multiply({.tiles = std::span(tiles, task.tiles),
                      .walk = job.patches.walk(),
                      .input = static_cast<const Word*>(job.input) + group * tap_words_,
                      .weights = panels_.data<Word>() + group * group_size_ + column * depth(),
                      .panel_width = kernel_.panel_width,
                      .depth = depth(),
                      .columns = columns,
                      .sums = sums,
                      .sums_pitch = pitch});
    int64_t row = 0;
    for (const Patches::Stretch& stretch : std::span(stretches, stretch_count)) {
      epilogue.bias = static_cast<const Word*>(job.epilogue.bias) + stretch.region * job.bias_pitch;
      finish_(epilogue, {sums + row * pitch, pitch, std::span(pixels + row, stretch.pixels),
                         group * columns_ + column, columns});
      row += stretch.pixels;
    }
  }
}

}  // namespace spotter::cpu
