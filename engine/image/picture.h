#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "kernels/letterbox.h"

namespace spotter {

// The bytes of a picture file. Its EXIF orientation is applied.
struct EncodedPicture {
  std::span<const uint8_t> bytes;
};

// Eight bits per sample, named by the order of the bytes in memory.
// An odd side has half as many samples of U and V, rounded up.
enum class PixelFormat {
  kRgb,
  kBgr,
  kRgba,
  kBgra,
  kGray,
  kNv12,  // A plane of Y, and one of U and V in turn for each 2x2 pixels.
  kNv21,  // Likewise, with V first.
  kI420,  // Planes of Y, U and V, the last two for each 2x2 pixels.
  kYuyv,  // One plane, with four bytes for each two pixels.
  kUyvy,
};

struct Plane {
  int64_t offset = 0;  // Bytes from the start of the data to the first row.
  int64_t stride = 0;  // Bytes from one row to the next.
};

// Uncompressed pixels.
struct RawPicture {
  PixelFormat format = PixelFormat::kRgb;
  int64_t width = 0;
  int64_t height = 0;
  std::span<const uint8_t> data;
  std::vector<Plane> planes;  // Empty means tightly packed, back to back.
  YuvEncoding yuv_encoding = YuvEncoding::kBt601Limited;
};

// A picture as a caller brings it. The bytes stay the caller's.
using Picture = std::variant<EncodedPicture, RawPicture>;

}  // namespace spotter
