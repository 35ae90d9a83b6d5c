#include "engine/image/raw_frame.h"

#include <algorithm>

namespace spotter {
namespace {

// A plane holds so many bytes for each block of pixels.
struct PlaneShape {
  int64_t bytes = 0;
  Extent block;

  int64_t rows(Extent size) const { return CeilDiv(size.height, block.height); }
  int64_t row_bytes(Extent size) const { return CeilDiv(size.width, block.width) * bytes; }
};

// Where a format keeps one of red, green and blue, or of Y, U and V.
struct Component {
  int32_t plane;
  int32_t offset;
};

struct FormatTraits {
  PixelFormat format;
  absl::string_view name;
  bool yuv;
  std::array<Component, 3> components;
  std::array<PlaneShape, 3> planes;

  int64_t plane_count() const { return components[2].plane + 1; }
};

using enum PixelFormat;
constexpr FormatTraits kFormats[] = {
    {kRgb, "RGB", false, {{{0, 0}, {0, 1}, {0, 2}}}, {{{3}}}},
    {kBgr, "BGR", false, {{{0, 2}, {0, 1}, {0, 0}}}, {{{3}}}},
    {kRgba, "RGBA", false, {{{0, 0}, {0, 1}, {0, 2}}}, {{{4}}}},
    {kBgra, "BGRA", false, {{{0, 2}, {0, 1}, {0, 0}}}, {{{4}}}},
    {kGray, "GRAY", false, {{{0, 0}, {0, 0}, {0, 0}}}, {{{1}}}},
    {kNv12, "NV12", true, {{{0, 0}, {1, 0}, {1, 1}}}, {{{1}, {2, {2, 2}}}}},
    {kNv21, "NV21", true, {{{0, 0}, {1, 1}, {1, 0}}}, {{{1}, {2, {2, 2}}}}},
    {kI420, "I420", true, {{{0, 0}, {1, 0}, {2, 0}}}, {{{1}, {1, {2, 2}}, {1, {2, 2}}}}},
    {kYuyv, "YUYV", true, {{{0, 0}, {0, 1}, {0, 3}}}, {{{4, {1, 2}}}}},
    {kUyvy, "UYVY", true, {{{0, 1}, {0, 0}, {0, 2}}}, {{{4, {1, 2}}}}}};

absl::Status CheckHolds(int64_t bytes, int64_t needed) {
  if (bytes >= needed) return absl::OkStatus();
  return Invalid("the buffer has ", bytes, " bytes, shorter than the ", needed, " that it needs");
}

absl::StatusOr<std::vector<Plane>> PackedPlanes(const FormatTraits& format, Extent size,
                                                int64_t bytes) {
  std::vector<Plane> planes;
  int64_t needed = 0;
  for (const PlaneShape& shape : std::span(format.planes).first(format.plane_count())) {
    planes.push_back({needed, shape.row_bytes(size)});
    needed += shape.rows(size) * shape.row_bytes(size);
  }
  SPOTTER_RETURN_IF_ERROR(CheckHolds(bytes, needed));
  // Enough to lengthen every row: reading it as packed would most likely shear the picture.
  if (bytes - needed >= size.height) {
    return Invalid("the buffer has ", bytes, " bytes, longer than the ", needed,
                   " of packed rows; check the format, or give each plane's offset and stride");
  }
  return planes;
}

absl::Status CheckPlane(const Plane& plane, const PlaneShape& shape, Extent size, int64_t bytes) {
  const int64_t row_bytes = shape.row_bytes(size);
  if (plane.stride < row_bytes || plane.stride > kMaxElements) {
    return Invalid("the stride is ", plane.stride, ", but must be from ", row_bytes, " to ",
                   kMaxElements);
  }
  if (plane.offset < 0 || plane.offset > bytes) {
    return Invalid("the offset is ", plane.offset, ", outside the buffer of ", bytes, " bytes");
  }
  return CheckHolds(bytes, plane.offset + (shape.rows(size) - 1) * plane.stride + row_bytes);
}

// The usual cause is an offset left at 0. Planes may lie side by side, in the gaps of a stride.
absl::Status CheckNoOverlap(const FormatTraits& format, std::span<const Plane> planes,
                            Extent size) {
  for (size_t a = 0; a < planes.size(); ++a) {
    for (size_t b = 0; b < planes.size(); ++b) {
      const int64_t distance = planes[b].offset - planes[a].offset;
      const PlaneShape& shape = format.planes[a];
      if (a != b && distance >= 0 && distance / planes[a].stride < shape.rows(size) &&
          distance % planes[a].stride < shape.row_bytes(size)) {
        return Invalid("plane ", b, " starts at ", planes[b].offset, ", inside plane ", a);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Plane>> PlanesOf(const RawPicture& frame, const FormatTraits& format) {
  const Extent size = {frame.height, frame.width};
  const int64_t bytes = std::ssize(frame.data);
  const int64_t count = std::ssize(frame.planes);
  if (count == 0) return PackedPlanes(format, size, bytes);
  if (count != format.plane_count()) {
    return Invalid(count, count == 1 ? " plane is" : " planes are", " given, but the format has ",
                   format.plane_count());
  }
  for (int64_t i = 0; i < count; ++i) {
    SPOTTER_RETURN_IF_ERROR(Within(absl::StrCat("plane ", i),
                                   CheckPlane(frame.planes[i], format.planes[i], size, bytes)));
  }
  SPOTTER_RETURN_IF_ERROR(CheckNoOverlap(format, frame.planes, size));
  return frame.planes;
}

Pixels RgbPixels(const RawPicture& frame, const FormatTraits& format, const Plane& plane) {
  const auto [red, green, blue] = format.components;
  return {frame.data.data() + plane.offset, PixelLayout{{frame.height, frame.width},
                                                        plane.stride,
                                                        format.planes[0].bytes,
                                                        {red.offset, green.offset, blue.offset}}};
}

Pixels YuvPixels(const RawPicture& frame, const FormatTraits& format,
                 std::span<const Plane> planes) {
  YuvLayout layout = {.size = {frame.height, frame.width}, .encoding = frame.yuv_encoding};
  for (int c = 0; c < 3; ++c) {
    const auto [index, offset] = format.components[c];
    const auto [bytes, block] = format.planes[index];
    // A block has one U and one V, but a Y for each pixel.
    layout.planes[c] = {planes[index].offset + offset, planes[index].stride,
                        c == 0 ? bytes / block.width : bytes, c == 0 ? Extent{1, 1} : block};
  }
  return {frame.data.data(), layout};
}

}  // namespace

absl::StatusOr<Pixels> PixelsOf(const RawPicture& frame) {
  const auto* format = std::ranges::find(kFormats, frame.format, &FormatTraits::format);
  if (format == std::end(kFormats)) {
    return Invalid("pixel format ", static_cast<int>(frame.format), " is unknown");
  }
  SPOTTER_RETURN_IF_ERROR(Within("raw picture", CheckPictureSize({frame.height, frame.width})));
  const absl::StatusOr<std::vector<Plane>> planes = PlanesOf(frame, *format);
  if (!planes.ok()) {
    return Within(
        absl::StrCat("raw ", format->name, " picture of ", frame.width, "x", frame.height),
        planes.status());
  }
  return format->yuv ? YuvPixels(frame, *format, *planes)
                     : RgbPixels(frame, *format, planes->front());
}

}  // namespace spotter
