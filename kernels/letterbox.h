#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "kernels/tensor.h"

namespace spotter {

// out = (value - mean) * scale, in the output's channel order. The pad is a value too.
struct Normalization {
  bool bgr = false;
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> scale = {1, 1, 1};
  float pad = 114;

  // Puts what belongs to red, green and blue in the output's order.
  template <typename T>
  std::array<T, 3> Order(const std::array<T, 3>& rgb) const {
    return bgr ? std::array{rgb[2], rgb[1], rgb[0]} : rgb;
  }

  bool operator==(const Normalization&) const = default;
};

// Where the resized, upright picture lies on the canvas.
struct Placement {
  Extent canvas;
  Extent picture;
  int64_t top = 0;
  int64_t left = 0;

  bool operator==(const Placement&) const = default;
};

// A part of a picture, in whole pixels.
struct Rect {
  int64_t top = 0;
  int64_t left = 0;
  Extent size;

  bool operator==(const Rect&) const = default;
};

// What turns a stored picture upright, in this order.
struct Orientation {
  bool mirror = false;  // Left for right.
  bool flip = false;    // Top for bottom.
  bool transpose = false;

  // A stored size as it is upright, or the reverse.
  Extent Turn(Extent size) const { return transpose ? Extent{size.width, size.height} : size; }
  // Where a part of the upright picture is in the stored one, whose size is `stored`.
  Rect Stored(const Rect& upright, Extent stored) const;

  bool operator==(const Orientation&) const = default;
};

// Where a picture's 8-bit samples are.
struct PixelLayout {
  Extent size;
  int64_t row_stride = 0;  // In bytes.
  int64_t pixel_stride = 3;
  std::array<int32_t, 3> rgb = {0, 1, 2};  // Offsets within a pixel. All the same for grey.
  // Each stored pixel stands for a square of this side. The last row and column may hang over the
  // picture's edge, as they do when a JPEG is decoded at a reduced scale.
  int64_t reduction = 1;

  Extent stored() const {
    return {CeilDiv(size.height, reduction), CeilDiv(size.width, reduction)};
  }

  bool operator==(const PixelLayout&) const = default;
};

// Limited range puts black at 16 and white at 235, as video does. JPEG is BT.601 in full range.
enum class YuvEncoding { kBt601Limited, kBt601Full, kBt709Limited, kBt709Full };

// Where the samples of one of Y, U and V are. Planes may be interleaved.
struct SamplePlane {
  int64_t offset = 0;  // In bytes, as the strides are.
  int64_t row_stride = 0;
  int64_t sample_stride = 1;
  // Each sample lies at the centre of a block of this many pixels, which may hang over the edge.
  Extent reduction;

  Extent stored(Extent size) const {
    return {CeilDiv(size.height, reduction.height), CeilDiv(size.width, reduction.width)};
  }

  bool operator==(const SamplePlane&) const = default;
};

struct YuvLayout {
  Extent size;
  std::array<SamplePlane, 3> planes;  // Y, U (Cb) and V (Cr).
  YuvEncoding encoding = YuvEncoding::kBt601Limited;

  bool operator==(const YuvLayout&) const = default;
};

using SourceLayout = std::variant<PixelLayout, YuvLayout>;

inline Extent ExtentOf(const SourceLayout& source) {
  return std::visit([](const auto& layout) { return layout.size; }, source);
}

// From pixels to a network's input: a linear Resize to whole grey levels, turned upright, padded
// and normalized. YUV is resized plane by plane, and only then turned into whole levels of RGB.
// The canvas is F32, dense NHWC, with 3 channels.
struct LetterboxDesc {
  SourceLayout source;
  Orientation orientation;
  Placement placement;
  Normalization normalization;
  // Only this part of the source as it is stored. It may begin inside a sample.
  std::optional<Rect> crop;

  Rect CropOrAll() const { return crop.value_or(Rect{.size = ExtentOf(source)}); }

  bool operator==(const LetterboxDesc&) const = default;
};

absl::Status Validate(const LetterboxDesc& desc);

}  // namespace spotter
