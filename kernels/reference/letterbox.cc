#include "kernels/reference/letterbox.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace spotter::reference {
namespace {

using Rgb = std::array<double, 3>;

// A place in a part of the stored picture, as shares of its height and width.
struct Point {
  Rect crop;
  double down;
  double across;
};

// Where a pixel of the canvas comes from. Padding comes from nowhere.
std::optional<Point> Locate(const LetterboxDesc& desc, int64_t y, int64_t x) {
  const auto& [source, orientation, placement, normalization, crop] = desc;
  double v = (y - placement.top + 0.5) / placement.picture.height;
  double u = (x - placement.left + 0.5) / placement.picture.width;
  if (v < 0 || v > 1 || u < 0 || u > 1) return std::nullopt;
  if (orientation.transpose) std::swap(u, v);
  return Point{desc.CropOrAll(), orientation.flip ? 1 - v : v, orientation.mirror ? 1 - u : u};
}

double Interpolate(const uint8_t* source, const SamplePlane& plane, const Point& point) {
  const Rect& crop = point.crop;
  // Samples that the crop does not touch are never read.
  const auto within = [](double sample, int64_t first, int64_t pixels, int64_t reduction) {
    return std::clamp<int64_t>(std::llround(sample), first / reduction,
                               (first + pixels - 1) / reduction);
  };
  const auto at = [&](double row, double column) -> double {
    return source[plane.offset +
                  within(row, crop.top, crop.size.height, plane.reduction.height) *
                      plane.row_stride +
                  within(column, crop.left, crop.size.width, plane.reduction.width) *
                      plane.sample_stride];
  };
  const double y = (crop.top + point.down * crop.size.height) / plane.reduction.height - 0.5;
  const double x = (crop.left + point.across * crop.size.width) / plane.reduction.width - 0.5;
  const double top = std::floor(y);
  const double left = std::floor(x);
  return std::lerp(std::lerp(at(top, left), at(top, left + 1), x - left),
                   std::lerp(at(top + 1, left), at(top + 1, left + 1), x - left), y - top);
}

Rgb ColourAt(const uint8_t* source, const PixelLayout& layout, const Point& point) {
  Rgb rgb;
  for (int c = 0; c < 3; ++c) {
    const SamplePlane plane = {layout.rgb[c],
                               layout.row_stride,
                               layout.pixel_stride,
                               {layout.reduction, layout.reduction}};
    rgb[c] = std::round(Interpolate(source, plane, point));
  }
  return rgb;
}

Rgb ColourAt(const uint8_t* source, const YuvLayout& layout, const Point& point) {
  using enum YuvEncoding;
  const auto sample = [&](int c) { return Interpolate(source, layout.planes[c], point); };
  const bool limited = layout.encoding == kBt601Limited || layout.encoding == kBt709Limited;
  const double luma = limited ? (sample(0) - 16) / 219 : sample(0) / 255;
  const double blue_difference = (sample(1) - 128) / (limited ? 224 : 255);
  const double red_difference = (sample(2) - 128) / (limited ? 224 : 255);

  // What each primary adds to the luma.
  const Rgb share = layout.encoding == kBt601Limited || layout.encoding == kBt601Full
                        ? Rgb{0.299, 0.587, 0.114}
                        : Rgb{0.2126, 0.7152, 0.0722};
  const double red = luma + 2 * (1 - share[0]) * red_difference;
  const double blue = luma + 2 * (1 - share[2]) * blue_difference;
  Rgb rgb = {red, (luma - share[0] * red - share[2] * blue) / share[1], blue};
  for (double& value : rgb) value = 255 * std::clamp(value, 0.0, 1.0);
  return rgb;
}

}  // namespace

void Letterbox(const LetterboxDesc& desc, const uint8_t* source, float* canvas) {
  const Normalization& how = desc.normalization;
  for (int64_t y = 0; y < desc.placement.canvas.height; ++y) {
    for (int64_t x = 0; x < desc.placement.canvas.width; ++x) {
      Rgb colour = {how.pad, how.pad, how.pad};
      if (const std::optional<Point> point = Locate(desc, y, x)) {
        colour = how.Order(std::visit(
            [&](const auto& layout) { return ColourAt(source, layout, *point); }, desc.source));
      }
      for (int c = 0; c < 3; ++c) *canvas++ = (colour[c] - how.mean[c]) * how.scale[c];
    }
  }
}

}  // namespace spotter::reference
