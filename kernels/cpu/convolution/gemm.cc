// Convolution as a matrix product: each output pixel's patch times the filters.

#include "kernels/cpu/simd/gemm.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/panels.h"
#include "kernels/cpu/convolution/patches.h"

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

class GemmFilter : public Filter {
 public:
  GemmFilter(const ConvolutionDesc& desc, const void* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa),
        quantized_(IsQuantized(desc.weights.type)),
        kernel_(simd::SelectGemm(isa, desc.weights.type)),
        finish_(simd::SelectFinish(isa, desc.weights.type)),
        taps_(desc.weights.height() * desc.weights.width()),
        tap_words_(quantized_ ? CeilDiv(desc.weights.channels(), 2) : desc.weights.channels()),
        columns_(desc.weights.shape[0] / desc.groups),
        group_size_(PackedSize(kernel_, columns_, depth())),
        zeros_(tap_words_) {
    std::vector<int16_t> pairs;
    if (quantized_) {
      pairs.resize(desc.weights.shape[0] * depth() * 2);
      WidenPixels(desc.weights, 1, weights, pairs.data(), 0, desc.weights.shape[0] * taps_);
      weights = pairs.data();
    }
    auto* panels = panels_.Reserve<Word>(desc.groups * group_size_);
    for (int64_t group = 0; group < desc.groups; ++group) {
      PackPanels(kernel_, static_cast<const Word*>(weights) + group * columns_ * depth(), depth(),
                 columns_, depth(), panels + group * group_size_);
    }
  }

  int64_t WorkspaceBytes(const ConvolutionDesc& desc) const override {
    return quantized_ ? Pixels(desc.input) * desc.groups * tap_words_ * int64_t{sizeof(Word)} : 0;
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    InputWords input = {static_cast<const Word*>(buffers.input), desc.input.pitch(), tap_words_,
                        zeros_.data()};
    if (quantized_) {
      context.ParallelRanges(Pixels(desc.input), desc.input.channels(),
                             [&](int64_t begin, int64_t end, Buffer&) {
                               WidenPixels(desc.input, desc.groups, buffers.input,
                                           static_cast<int16_t*>(buffers.workspace), begin, end);
                             });
      input.data = static_cast<const Word*>(buffers.workspace);
      input.pitch = desc.groups * tap_words_;
    }
    const simd::Epilogue epilogue = EpilogueFor(desc, buffers);
    const ProductTasks tasks(Pixels(desc.output), kBlockRows, columns_, kernel_.panel_width,
                             context.threads());
    context.ParallelRanges(tasks.count() * desc.groups,
                           kBlockRows * depth() * columns_ / kernel_.panel_width,
                           [&](int64_t begin, int64_t end, Buffer& scratch) {
                             for (int64_t index = begin; index < end; ++index) {
                               RunTask(desc, input, epilogue, tasks[index / desc.groups],
                                       index % desc.groups, scratch);
                             }
                           });
  }

 private:
  static int64_t Pixels(const TensorDesc& tensor) {
    return tensor.batch() * tensor.height() * tensor.width();
  }
  int64_t depth() const { return taps_ * tap_words_; }

  // Takes the zero off the codes of pixels [begin, end), and pads each group to whole pairs.
  void WidenPixels(const TensorDesc& tensor, int64_t groups, const void* codes, int16_t* pairs,
                   int64_t begin, int64_t end) const {
    const simd::WidenFn widen = simd::SelectWiden(isa());
    const auto zero = static_cast<int16_t>(tensor.quantization.zero);
    const int64_t channels = tensor.channels() / groups;
    const int64_t pitch = tensor.pitch();
    const uint8_t* from = static_cast<const uint8_t*>(codes) + begin * pitch;
    int16_t* to = pairs + begin * groups * tap_words_ * 2;
    if (pitch == groups * tap_words_ * 2 && channels % 2 == 0)
      return widen(from, (end - begin) * pitch, zero, to);
    for (int64_t pixel = begin; pixel < end; ++pixel, from += pitch) {
      for (int64_t group = 0; group < groups; ++group, to += tap_words_ * 2) {
        to[tap_words_ * 2 - 1] = 0;
        widen(from + group * channels, channels, zero, to);
      }
    }
  }

  void RunTask(const ConvolutionDesc& desc, InputWords input, const simd::Epilogue& epilogue,
               const ProductTasks::Task& task, int64_t group, Buffer& scratch) const {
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
      finish_(epilogue, {sums, pitch, task.first_row, task.tiles.count(), group * columns_ + column,
                         columns});
    }
  }

  bool quantized_;
  simd::GemmKernel kernel_;
  simd::FinishFn finish_;
  int64_t taps_;
  int64_t tap_words_;
  int64_t columns_;     // Per group.
  int64_t group_size_;  // Words of one group's panels.
  std::vector<Word> zeros_;
  Buffer panels_;
};

}  // namespace

std::shared_ptr<const Filter> PackGemm(const ConvolutionDesc& desc, const void* weights,
                                       const void* bias, Isa isa) {
  return std::make_shared<GemmFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
