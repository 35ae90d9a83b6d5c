#include "engine/image/raw_frame.h"

#include <algorithm>

namespace spotter {
namespace {

struct FormatTraits {
  PixelFormat format;
  absl::string_view name;
  int64_t pixel_bytes;
  std::array<int32_t, 3> rgb;
};

constexpr FormatTraits kFormats[] = {{PixelFormat::kRgb, "RGB", 3, {0, 1, 2}},
                                     {PixelFormat::kBgr, "BGR", 3, {2, 1, 0}},
                                     {PixelFormat::kRgba, "RGBA", 4, {0, 1, 2}},
                                     {PixelFormat::kBgra, "BGRA", 4, {2, 1, 0}},
                                     {PixelFormat::kGray, "GRAY", 1, {0, 0, 0}}};

absl::StatusOr<Plane> PlaneOf(const RawPicture& frame, int64_t row_bytes) {
  if (frame.planes.size() > 1) {
    return Invalid(frame.planes.size(), " planes are given, but the format has 1");
  }
  const Plane plane = frame.planes.empty() ? Plane{0, row_bytes} : frame.planes.front();
  if (plane.stride < row_bytes || plane.stride > kMaxElements) {
    return Invalid("the stride is ", plane.stride, ", but must be from ", row_bytes, " to ",
                   kMaxElements);
  }
  const int64_t size = std::ssize(frame.data);
  if (plane.offset < 0 || plane.offset > size) {
    return Invalid("the offset is ", plane.offset, ", outside the buffer of ", size, " bytes");
  }
  const int64_t needed = plane.offset + (frame.height - 1) * plane.stride + row_bytes;
  if (size < needed) {
    return Invalid("the buffer has ", size, " bytes, shorter than the ", needed, " that it needs");
  }
  // Enough to lengthen every row: reading it as packed would most likely shear the picture.
  if (frame.planes.empty() && size - needed >= frame.height) {
    return Invalid("the buffer has ", size, " bytes, longer than the ", needed,
                   " of packed rows; check the format, or give a plane with the stride");
  }
  return plane;
}

}  // namespace

absl::StatusOr<Pixels> PixelsOf(const RawPicture& frame) {
  const auto* traits = std::ranges::find(kFormats, frame.format, &FormatTraits::format);
  if (traits == std::end(kFormats)) {
    return Invalid("pixel format ", static_cast<int>(frame.format), " is unknown");
  }
  const Extent size = {frame.height, frame.width};
  SPOTTER_RETURN_IF_ERROR(Within("raw picture", CheckPictureSize(size)));
  const absl::StatusOr<Plane> plane = PlaneOf(frame, frame.width * traits->pixel_bytes);
  if (!plane.ok()) {
    return Within(
        absl::StrCat("raw ", traits->name, " picture of ", frame.width, "x", frame.height),
        plane.status());
  }
  return Pixels{frame.data.data() + plane->offset,
                {size, plane->stride, traits->pixel_bytes, traits->rgb}};
}

}  // namespace spotter
