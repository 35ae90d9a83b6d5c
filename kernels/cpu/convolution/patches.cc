#include "kernels/cpu/convolution/patches.h"

#include <algorithm>
#include <utility>

namespace spotter::cpu {
namespace {

std::vector<Patches::Band> BandsOf(const ConvolutionDesc& desc, int64_t Extent::*axis) {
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

void FillSteps(int64_t* values, int64_t count, int64_t first, int64_t step) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i, first += step) values[i] = first;
}

}  // namespace

Patches::Patches(const ConvolutionDesc& desc, int64_t pitch, int64_t length)
    : window_(desc.window),
      input_(desc.input.extent()),
      output_(desc.output.extent()),
      kernel_width_(desc.weights.width()),
      pitch_(pitch),
      length_(length),
      walk_{.input_down = std::min(window_.dilation.height, input_.height) * input_.width * pitch,
            .input_across = window_.dilation.width * pitch,
            .weights_down = kernel_width_ * length} {
  const std::vector<Band> rows = BandsOf(desc, &Extent::height);
  const std::vector<Band> columns = BandsOf(desc, &Extent::width);
  regions_.reserve(rows.size() * columns.size());
  for (const Band& y : rows) {
    for (const Band& x : columns) {
      const int64_t pixels = desc.output.batch() * y.count * x.count;
      regions_.push_back({y, x, 0, pixels});
    }
  }
  // The first tile waits for the weights to arrive, and a full one has the most to do meanwhile.
  std::iter_swap(regions_.begin(), std::ranges::max_element(regions_, {}, &Region::pixels));
  for (Region& region : regions_)
    region.first_tile =
        std::exchange(tile_count_, tile_count_ + CeilDiv(region.pixels, simd::kTileRows));
}

Patches::Stretch Patches::Describe(int64_t first, int64_t most, int64_t* offsets,
                                   int64_t* pixels) const {
  const auto region = std::ranges::upper_bound(regions_, first, {}, &Region::first_tile) - 1;
  const Band rows = region->y;
  const Band columns = region->x;
  const int64_t begin = (first - region->first_tile) * simd::kTileRows;
  const int64_t count = std::min(most * simd::kTileRows, region->pixels - begin);

  simd::Taps taps = {.weight_row = (rows.first_tap * kernel_width_ + columns.first_tap) * length_,
                     .down = columns.taps > 0 ? rows.taps : 0,
                     .across = columns.taps,
                     .length = length_};
  // Taps that are adjacent in memory count as one long tap, which matters with few channels.
  if (walk_.input_across == length_) taps.length *= std::exchange(taps.across, 1);

  const auto source = [&](const Band& band, int64_t i, int64_t Extent::*axis) {
    return (band.first + i) * window_.stride.*axis - window_.pad_before.*axis +
           band.first_tap * window_.dilation.*axis;
  };
  // With no tap inside the input, nothing is read.
  const int64_t pitch = taps.down > 0 ? pitch_ : 0;
  const int64_t step = window_.stride.width * pitch;
  int64_t x = begin % columns.count;
  int64_t y = begin / columns.count % rows.count;
  int64_t picture = begin / columns.count / rows.count;
  for (int64_t left = count; left > 0; x = 0) {
    const int64_t run = std::min(columns.count - x, left);
    const int64_t row = picture * input_.height + source(rows, y, &Extent::height);
    FillSteps(offsets, run, (row * input_.width + source(columns, x, &Extent::width)) * pitch,
              step);
    FillSteps(pixels, run,
              (picture * output_.height + rows.first + y) * output_.width + columns.first + x, 1);
    offsets += run;
    pixels += run;
    left -= run;
    if (++y == rows.count) y = 0, ++picture;
  }
  return {region - regions_.begin(), CeilDiv(count, simd::kTileRows), count, taps};
}

}  // namespace spotter::cpu
