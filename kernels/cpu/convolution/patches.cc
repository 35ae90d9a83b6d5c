#include "kernels/cpu/convolution/patches.h"

#include <algorithm>
#include <utility>

namespace spotter::cpu {
namespace {

std::vector<Patches::Band> BandsOf(const ConvolutionDesc& desc, int64_t Extent::* axis) {
  const int64_t size = desc.input.extent().*axis;
  const int64_t outputs = desc.output.extent().*axis;
  const int64_t kernel = desc.weights.extent().*axis;
  const int64_t stride = desc.window.stride.*axis;
  const int64_t dilation = desc.window.dilation.*axis;
  std::vector<Patches::Band> bands;
  bands.reserve(std::min(outputs, 2 * kernel + 1));
  for (int64_t output = 0; output < outputs; output += bands.back().count) {
    const int64_t start = output * stride - desc.window.pad_before.*axis;
    const auto taps_before = [&](int64_t edge) {
      return std::min(CeilDiv(std::max<int64_t>(edge - start, 0), dilation), kernel);
    };
    // The band ends when the last tap before either edge of the input crosses that edge.
    int64_t count = outputs - output;
    for (const int64_t edge : {int64_t{0}, size}) {
      const int64_t last = taps_before(edge) - 1;
      if (last >= 0) count = std::min(count, CeilDiv(edge - start - last * dilation, stride));
    }
    bands.push_back({output, count, taps_before(0), taps_before(size) - taps_before(0)});
  }
  return bands;
}

simd::Block BlockOf(const ConvolutionDesc& desc, const Patches::Band& y, const Patches::Band& x,
                    int64_t pitch, int64_t length) {
  const Window& window = desc.window;
  const auto source = [&](const Patches::Band& band, int64_t Extent::* axis) {
    return band.first * window.stride.*axis - window.pad_before.*axis +
           band.first_tap * window.dilation.*axis;
  };
  simd::Block block = {
      .lines = y.count,
      .count = x.count,
      .pixels = {y.first * desc.output.width() + x.first, 1, desc.output.width()},
      .taps = {.weight_row = (y.first_tap * desc.weights.width() + x.first_tap) * length,
               .down = x.taps > 0 ? y.taps : 0,
               .across = x.taps,
               .length = length}};
  // With no tap inside the input, nothing is read.
  if (block.taps.down > 0) {
    const Extent input = desc.input.extent();
    block.input = {(source(y, &Extent::height) * input.width + source(x, &Extent::width)) * pitch,
                   std::min(window.stride.width, input.width) * pitch,
                   std::min(window.stride.height, input.height) * input.width * pitch};
  }
  return block;
}

// Long lines make full tiles.
void LengthenLines(simd::Block& block) {
  const auto continues = [&](const simd::Spacing& spacing) {
    return spacing.line_step == block.count * spacing.step;
  };
  if (continues(block.input) && continues(block.pixels)) {
    block.count *= std::exchange(block.lines, 1);
  } else if (block.count < simd::kTileRows && block.count < block.lines) {
    std::swap(block.count, block.lines);
    std::swap(block.input.step, block.input.line_step);
    std::swap(block.pixels.step, block.pixels.line_step);
  }
}

}  // namespace

Patches::Patches(const ConvolutionDesc& desc, int64_t pitch, int64_t length, bool may_join_taps)
    : walk_{.input_down = std::min(desc.window.dilation.height, desc.input.height()) *
                          desc.input.width() * pitch,
            .input_across = std::min(desc.window.dilation.width, desc.input.width()) * pitch,
            .weights_down = desc.weights.width() * length},
      pictures_(desc.input.batch()),
      picture_bytes_(desc.input.height() * desc.input.width() * pitch),
      picture_pixels_(desc.output.height() * desc.output.width()) {
  // Taps that are adjacent in memory count as one long tap, which matters with few channels.
  const bool join = may_join_taps && walk_.input_across == length * simd::kWordBytes;
  const std::vector<Band> rows = BandsOf(desc, &Extent::height);
  const std::vector<Band> columns = BandsOf(desc, &Extent::width);
  regions_.reserve(rows.size() * columns.size());
  for (const Band& y : rows) {
    for (const Band& x : columns) {
      simd::Block block = BlockOf(desc, y, x, pitch, length);
      LengthenLines(block);
      if (join) block.taps.length *= std::exchange(block.taps.across, 1);
      regions_.push_back({y, x, block, 0, CeilDiv(block.count, simd::kTileRows)});
    }
  }
  // The first tile waits for the weights to arrive, and a full one has the most to do meanwhile.
  const auto pixels = [](const Region& region) { return region.y.count * region.x.count; };
  std::iter_swap(regions_.begin(), std::ranges::max_element(regions_, {}, pixels));
  for (Region& region : regions_) {
    region.first_tile = picture_tiles_;
    picture_tiles_ += region.block.lines * region.line_tiles;
  }
}

Patches::Stretch Patches::Describe(int64_t first, int64_t most) const {
  const int64_t picture = first / picture_tiles_;
  first -= picture * picture_tiles_;
  const auto region = std::ranges::upper_bound(regions_, first, {}, &Region::first_tile) - 1;
  const int64_t line = (first - region->first_tile) / region->line_tiles;
  const int64_t tile = (first - region->first_tile) % region->line_tiles;
  const int64_t tiles = std::min(most, region->line_tiles - tile);
  const int64_t lines =
      tiles == region->line_tiles ? std::min(most / tiles, region->block.lines - line) : 1;
  const int64_t pixel = tile * simd::kTileRows;
  simd::Block block = region->block.Part(
      line, lines, pixel, std::min(tiles * simd::kTileRows, region->block.count - pixel));
  block.input.start += picture * picture_bytes_;
  block.pixels.start += picture * picture_pixels_;
  return {region - regions_.begin(), lines * tiles, block};
}

}  // namespace spotter::cpu
