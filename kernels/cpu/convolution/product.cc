#include "kernels/cpu/convolution/product.h"

#include <algorithm>

namespace spotter::cpu {
namespace {

using simd::kTileRows;
using simd::Segment;
using simd::Tile;
using simd::Word;

// A block's sums take 12 KiB, so they are still in L1 for the epilogue.
constexpr int64_t kBlockTiles = 8;
constexpr int64_t kBlockRows = kBlockTiles * kTileRows;
constexpr int64_t kBlockColumns = 64;

}  // namespace

PatchProduct::PatchProduct(const ConvolutionDesc& desc, const void* weights, simd::Packing packing,
                           Isa isa)
    : kernel_(simd::SelectGemm(isa, packing)),
      finish_(simd::SelectFinish(isa, desc.weights.type)),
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

void PatchProduct::Run(Context& context, const ConvolutionDesc& desc, const InputWords& input,
                       const simd::Epilogue& epilogue) const {
  const ProductTasks tasks(desc.output.pixels(), kBlockRows, columns_, kernel_.panel_width,
                           context.threads());
  context.ParallelRanges(
      tasks.count() * desc.groups, kBlockRows * depth() * columns_ / kernel_.panel_width,
      [&](int64_t begin, int64_t end, Buffer& scratch) {
        for (int64_t index = begin; index < end; ++index) {
          RunTask(desc, input, epilogue, tasks[index / desc.groups], index % desc.groups, scratch);
        }
      });
}

void PatchProduct::RunTask(const ConvolutionDesc& desc, InputWords input,
                           const simd::Epilogue& epilogue, const ProductTasks::Task& task,
                           int64_t group, Buffer& scratch) const {
  input.data += group * tap_words_;
  auto* segments = scratch.Reserve<Segment>(kBlockTiles * taps_);
  Tile tiles[kBlockTiles];
  PatchWalker patches(desc, input, task.first_row);
  for (int64_t t = 0; t < task.tiles.parts(); ++t) {
    tiles[t] = patches.Next(static_cast<int>(task.tiles.size(t)), segments + t * taps_);
  }

  alignas(Buffer::kAlignment) Word sums[(kBlockRows + kTileRows) * kBlockColumns];
  for (int64_t column = task.first_column; column < task.end_column; column += kBlockColumns) {
    const int64_t columns = std::min(kBlockColumns, task.end_column - column);
    const int64_t pitch = RoundUp(columns, simd::kMaxLanes);
    kernel_.multiply({.tiles = std::span(tiles, task.tiles.parts()),
                      .input_offset = 0,
                      .weights = panels_.data<Word>() + group * group_size_ + column * depth(),
                      .depth = depth(),
                      .columns = columns,
                      .sums = sums,
                      .sums_pitch = pitch});
    finish_(epilogue,
            {sums, pitch, task.first_row, task.tiles.count(), group * columns_ + column, columns});
  }
}

}  // namespace spotter::cpu
