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
      regions_.push_back({y, x, 0, SplitIntoTiles(pixels)});
    }
  }
  // The first tile waits for the weights to arrive, and a full one has the most to do meanwhile.
  std::iter_swap(regions_.begin(), std::ranges::max_element(regions_, {}, [](const Region& region) {
                   return region.tiles.count();
                 }));
  for (Region& region : regions_)
    region.first_tile = std::exchange(tile_count_, tile_count_ + region.tiles.parts());
}

Patches::Stretch Patches::Describe(int64_t first, std::span<simd::Tile> tiles,
                                   int64_t* pixels) const {
  const auto region = std::ranges::upper_bound(regions_, first, {}, &Region::first_tile) - 1;
  const Band rows = region->y;
  const Band columns = region->x;
  const EvenSplit split = region->tiles;
  const int64_t begin = first - region->first_tile;
  const int64_t count = std::min(std::ssize(tiles), split.parts() - begin);

  simd::Tile model = {.weight_row = (rows.first_tap * kernel_width_ + columns.first_tap) * length_,
                      .taps_down = columns.taps > 0 ? rows.taps : 0,
                      .taps_across = columns.taps,
                      .length = length_};
  // Taps that are adjacent in memory count as one long tap, which matters with few channels.
  if (walk_.input_across == length_) model.length *= std::exchange(model.taps_across, 1);

  // The position of the next pixel, within the region.
  int64_t x = split.begin(begin) % columns.count;
  int64_t y = split.begin(begin) / columns.count % rows.count;
  int64_t picture = split.begin(begin) / columns.count / rows.count;
  int64_t pixel = 0;
  int64_t offset = 0;
  const auto locate = [&] {
    const auto source = [&](const Band& band, int64_t i, int64_t Extent::*axis) {
      return (band.first + i) * window_.stride.*axis - window_.pad_before.*axis +
             band.first_tap * window_.dilation.*axis;
    };
    pixel = (picture * output_.height + rows.first + y) * output_.width + columns.first + x;
    if (model.taps_down == 0) return;
    const int64_t row = picture * input_.height + source(rows, y, &Extent::height);
    offset = (row * input_.width + source(columns, x, &Extent::width)) * pitch_;
  };
  locate();
  const int64_t step = window_.stride.width * pitch_;
  for (int64_t t = 0; t < count; ++t) {
    simd::Tile& tile = tiles[t] = model;
    tile.rows = split.size(begin + t);
    if (tile.rows == simd::kTileRows && x + simd::kTileRows <= columns.count) {
      // The usual case: a whole tile within one row.
#pragma GCC unroll 8
      for (int64_t& place : tile.offsets) {
        place = std::exchange(offset, offset + step);
        *pixels++ = pixel++;
      }
      x += simd::kTileRows;
      continue;
    }
    for (int64_t r = 0; r < tile.rows; ++r, ++x, offset += step) {
      if (x == columns.count) {
        x = 0;
        if (++y == rows.count) y = 0, ++picture;
        locate();
      }
      tile.offsets[r] = offset;
      *pixels++ = pixel++;
    }
  }
  return {region - regions_.begin(), count, split.begin(begin + count) - split.begin(begin)};
}

}  // namespace spotter::cpu
