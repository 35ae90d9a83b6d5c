// Convolution of each channel with its own filter, with vectors across the channels.

#include "kernels/cpu/simd/depthwise.h"

#include <algorithm>
#include <vector>

#include "kernels/cpu/convolution/filter.h"
#include "kernels/cpu/convolution/product.h"
#include "kernels/half.h"

namespace spotter::cpu {
namespace {

using simd::Word;

// A task's input stays in the cache from one panel to the next.
constexpr int64_t kDepthwiseTaskTiles = 64;

// The weights and bias of some neighbouring channels, as SelectDepthwise lays them out.
struct Panel {
  simd::GemmKernel kernel;
  int64_t first_channel;
  int64_t columns;
  Buffer bias;
  Buffer weights;
};

class DepthwiseFilter : public Filter {
 public:
  DepthwiseFilter(const ConvolutionDesc& desc, const float* weights, const void* bias, Isa isa)
      : Filter(desc, bias, isa),
        input_type_(desc.may_round_operands && HasBfloatDot(isa) ? DataType::kBF16
                                                                 : DataType::kF32),
        channels_(desc.groups),
        taps_(desc.weights.height() * desc.weights.width()) {
    const simd::GemmKernel kernel = simd::SelectDepthwise(isa, input_type_, channels_);
    // No load may pass the last channel, so the last panel overlaps the one before.
    const int64_t loads = CeilDiv(channels_, kernel.lanes);
    const int64_t least = loads > 1 && channels_ % kernel.lanes != 0 ? 2 : 1;
    const EvenSplit split(loads, std::max(CeilDiv(channels_, kernel.panel_width), least));
    for (int64_t part = 0; part < split.parts(); ++part) {
      const int64_t columns = std::min(split.size(part) * kernel.lanes, channels_);
      const int64_t first = std::min(split.begin(part) * kernel.lanes, channels_ - columns);
      panels_.push_back(Pack(weights, first, columns));
    }
    const int64_t load = simd::SelectDepthwise(isa, input_type_, kMaxElements).lanes;
    if (channels_ < load && load % channels_ == 0) repeating_ = Pack(weights, 0, load);
  }

  std::optional<DataType> Needs(const TensorDesc& input) const override {
    return input.type == input_type_ ? std::nullopt : std::optional(input_type_);
  }

  void Convolve(Context& context, const ConvolutionDesc& desc,
                const Buffers& buffers) const override {
    const simd::Epilogue epilogue = EpilogueFor(desc, buffers);
    const int64_t value_bytes = SizeOf(desc.input.type);
    const Patches patches(desc, desc.input.pitch() * value_bytes, 1, /*may_join_taps=*/false);
    const auto run = [&](const Panel& panel, const simd::Block& block) {
      simd::GemmJob job = {
          .block = block,
          .walk = patches.walk(),
          .input = static_cast<const std::byte*>(buffers.input) + panel.first_channel * value_bytes,
          .weights = panel.weights.data<Word>(),
          .panel_width = panel.columns,
          .depth = taps_,
          .columns = panel.columns};
      if (!epilogue.IsDirect(panel.columns))
        return MultiplyThenFinish(panel.kernel, job, epilogue, panel.first_channel);
      job.to = epilogue.destination->From(panel.first_channel);
      job.to.bias = panel.bias.data<float>();
      panel.kernel.multiply(job);
    };
    // With few channels and no gaps, several neighbouring pixels fill one vector.
    const bool gapless = desc.input.pitch() == channels_ && desc.output.pitch() == channels_ &&
                         desc.window.stride.width == 1 && desc.residual_order == Residual::kNone;
    const int64_t together =
        repeating_ && gapless && epilogue.destination ? repeating_->columns / channels_ : 0;
    const auto run_tiles = [&](int64_t begin, int64_t end, Buffer& /*scratch*/) {
      while (begin < end) {
        auto [region, tiles, block] =
            patches.Describe(begin, std::min(end - begin, kDepthwiseTaskTiles));
        begin += tiles;
        if (together > 0 && block.pixels.step == 1 && block.input.step == channels_ * value_bytes) {
          simd::Block wide = block.Part(0, block.lines, 0, block.count / together);
          wide.input.step *= together;
          wide.pixels.step *= together;
          run(*repeating_, wide);
          block = block.Part(0, block.lines, wide.count * together, block.count % together);
        }
        for (const Panel& panel : panels_) run(panel, block);
      }
    };
    context.ParallelRanges(patches.tile_count(), simd::kTileRows * channels_ * desc.weights.width(),
                           run_tiles);
  }

 private:
  // Past the last channel, the columns start over.
  Panel Pack(const float* weights, int64_t first_channel, int64_t columns) const {
    Panel panel = {simd::SelectDepthwise(isa(), input_type_, columns), first_channel, columns};
    const int64_t lanes = panel.kernel.lanes;
    const int64_t width = RoundUp(columns, lanes);
    auto* starts = panel.bias.Reserve<float>(width);
    auto* words = panel.weights.Reserve<Word>(taps_ * width);
    const bool pairs = lanes == simd::kPairedLanes;
    for (int64_t j = 0; j < width; ++j) {
      const int64_t channel = (first_channel + j) % channels_;
      const int64_t place = pairs ? j - j % lanes + j % 2 * lanes / 2 + j % lanes / 2 : j;
      starts[place] = bias()[channel];
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const float weight = weights[channel * taps_ + tap];
        words[tap * width + place] = pairs ? Word{std::bit_cast<uint16_t>(Bfloat(weight))}
                                                 << j % 2 * 16
                                           : std::bit_cast<Word>(weight);
      }
    }
    return panel;
  }

  DataType input_type_;
  int64_t channels_;
  int64_t taps_;
  std::vector<Panel> panels_;
  std::optional<Panel> repeating_;
};

}  // namespace

std::shared_ptr<const Filter> PackDepthwise(const ConvolutionDesc& desc, const float* weights,
                                            const void* bias, Isa isa) {
  return std::make_shared<DepthwiseFilter>(desc, weights, bias, isa);
}

}  // namespace spotter::cpu
