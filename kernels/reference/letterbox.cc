#include "kernels/reference/letterbox.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace spotter::reference {
namespace {

// The source's sample at a fractional row and column.
double Interpolate(const PixelLayout& layout, const uint8_t* channel, double y, double x) {
  const Extent stored = layout.stored();
  const auto at = [&](double row, double column) -> double {
    return channel[std::clamp<int64_t>(std::llround(row), 0, stored.height - 1) *
                       layout.row_stride +
                   std::clamp<int64_t>(std::llround(column), 0, stored.width - 1) *
                       layout.pixel_stride];
  };
  const double top = std::floor(y);
  const double left = std::floor(x);
  return std::lerp(std::lerp(at(top, left), at(top, left + 1), x - left),
                   std::lerp(at(top + 1, left), at(top + 1, left + 1), x - left), y - top);
}

// The value at a pixel of the canvas, before normalization.
double ValueAt(const LetterboxDesc& desc, const uint8_t* channel, int64_t y, int64_t x) {
  const auto& [source, orientation, placement, normalization] = desc;
  // As shares of the picture's height and width.
  double v = (y - placement.top + 0.5) / placement.picture.height;
  double u = (x - placement.left + 0.5) / placement.picture.width;
  if (v < 0 || v > 1 || u < 0 || u > 1) return normalization.pad;
  if (orientation.transpose) std::swap(u, v);
  if (orientation.flip) v = 1 - v;
  if (orientation.mirror) u = 1 - u;
  return std::round(Interpolate(source, channel, v * source.size.height / source.reduction - 0.5,
                                u * source.size.width / source.reduction - 0.5));
}

}  // namespace

void Letterbox(const LetterboxDesc& desc, const uint8_t* source, float* canvas) {
  for (int64_t y = 0; y < desc.placement.canvas.height; ++y) {
    for (int64_t x = 0; x < desc.placement.canvas.width; ++x) {
      for (int c = 0; c < 3; ++c) {
        const double value = ValueAt(desc, source + desc.channels()[c], y, x);
        *canvas++ = (value - desc.normalization.mean[c]) * desc.normalization.scale[c];
      }
    }
  }
}

}  // namespace spotter::reference
