#include "kernels/cpu/convolution/product.h"

#include <algorithm>
#include <utility>

namespace spotter::cpu {
namespace {

using simd::kTileRows;

using simd::Word;

// A task's tiles share each panel of weights while it is in the cache.
constexpr int64_t kTaskTiles = 40;

// A tile with this much work is finished at once, so that its stores drain while the next is
// multiplied. With less the calls would cost more, and as many sums as fit are finished together.
bool IsDeep(const simd::GemmKernel& kernel, int64_t depth) {
  constexpr int64_t kVectorsPerRow = 128;
  return depth * (kernel.panel_width / kernel.lanes) >= kVectorsPerRow;
}

}  // namespace

void MultiplyThenFinish(const simd::GemmKernel& kernel, simd::GemmJob job,
                        const simd::Epilogue& epilogue, int64_t first_channel) {
  alignas(Buffer::kAlignment) Word sums[simd::kMaxSums + kMaxBlockColumns];
  const int64_t pitch = RoundUp(job.columns, std::max(kernel.lanes, simd::kMaxLanes));
  const int64_t tile = job.columns <= kernel.narrow_width ? simd::kNarrowTileRows : kTileRows;
  // The product shares out a last few rows better if it sees them with the tile before.
  constexpr int64_t kFewRows = 3;
  const int64_t most =
      IsDeep(kernel, job.depth) ? tile : (simd::kMaxSums / pitch - kFewRows) / tile * tile;
  job.to = {reinterpret_cast<std::byte*>(sums), pitch * simd::kWordBytes};
  const simd::Block whole = job.block;
  for (int64_t line = 0; line < whole.lines; ++line) {
    for (int64_t done = 0; done < whole.count; done += job.block.count) {
      const int64_t left = whole.count - done;
      job.block = whole.Part(line, 1, done, left > most + kFewRows ? most : left);
      const simd::Spacing pixels = std::exchange(job.block.pixels, {.step = 1});
      kernel.multiply(job);
      epilogue.Finish(
          {sums, pitch, {pixels.start, pixels.step, job.block.count}, first_channel, job.columns});
    }
  }
}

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
  // Narrow panels are quickly done, so a task takes more.
  const int64_t most_tiles =
      kTaskTiles * std::max<int64_t>(kMaxBlockColumns / RoundUp(columns_, simd::kMaxLanes), 1);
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
  simd::Epilogue epilogue = job.epilogue;
  const int64_t block_columns = epilogue.destination || IsDeep(kernel_, depth())
                                    ? kernel_.panel_width
                                    : BlockColumns(kernel_);
  for (int64_t column = task.first_column; column < task.end_column; column += block_columns) {
    const int64_t channel = group * columns_ + column;
    simd::GemmJob product = {
        .walk = job.patches.walk(),
        .input = static_cast<const std::byte*>(job.input) + group * tap_words_ * sizeof(Word),
        .weights = panels_.data<Word>() + group * group_size_ + column * depth(),
        .panel_width = kernel_.panel_width,
        .depth = depth(),
        .columns = std::min(block_columns, task.end_column - column)};
    const bool direct = epilogue.IsDirect(product.columns);
    if (direct) product.to = epilogue.destination->From(channel);
    for (int64_t done = 0; done < task.tiles;) {
      const Patches::Stretch stretch =
          job.patches.Describe(task.first_tile + done, task.tiles - done);
      done += stretch.tiles;
      product.block = stretch.block;
      if (direct) {
        kernel_.multiply(product);
      } else {
        epilogue.sum_bias = job.epilogue.sum_bias + stretch.region * job.bias_pitch;
        MultiplyThenFinish(kernel_, product, epilogue, channel);
      }
    }
  }
}

}  // namespace spotter::cpu
