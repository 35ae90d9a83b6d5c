#pragma once

#include <array>
#include <cstdint>

#include "kernels/tensor.h"

namespace spotter {

// out = (value - mean) * scale, in the output's channel order. The pad is a value too.
struct Normalization {
  bool bgr = false;
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> scale = {1, 1, 1};
  float pad = 114;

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

// What turns a stored picture upright, in this order.
struct Orientation {
  bool mirror = false;  // Left for right.
  bool flip = false;    // Top for bottom.
  bool transpose = false;

  // A stored size as it is upright, or the reverse.
  Extent Turn(Extent size) const { return transpose ? Extent{size.width, size.height} : size; }

  bool operator==(const Orientation&) const = default;
};

// Where a picture's 8-bit samples are. A region of a picture is a smaller size at a later address.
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

// From pixels to a network's input: a linear Resize to whole grey levels, turned upright, padded
// and normalized. The canvas is F32, dense NHWC, with 3 channels.
struct LetterboxDesc {
  PixelLayout source;
  Orientation orientation;
  Placement placement;
  Normalization normalization;

  // The offset in a source pixel of each of the canvas's channels.
  std::array<int32_t, 3> channels() const {
    const auto [r, g, b] = source.rgb;
    return normalization.bgr ? std::array{b, g, r} : source.rgb;
  }

  bool operator==(const LetterboxDesc&) const = default;
};

absl::Status Validate(const LetterboxDesc& desc);

}  // namespace spotter
