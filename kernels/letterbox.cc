#include "kernels/letterbox.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>

namespace spotter {
namespace {

absl::Status CheckExtent(absl::string_view name, Extent extent, int64_t channels) {
  return CheckTensor(name, {DataType::kU8, {extent.height, extent.width, channels}},
                     {DataType::kU8});
}

absl::Status CheckRange(absl::string_view name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Invalid(name, " is ", value, ", but must be from ", least, " to ", most);
}

absl::Status CheckSource(const PixelLayout& source) {
  const auto [first, last] = std::ranges::minmax(source.rgb);
  if (first < 0 || last >= source.pixel_stride) {
    return Invalid("rgb is ", absl::StrJoin(source.rgb, ","), ", but pixel_stride is ",
                   source.pixel_stride);
  }
  SPOTTER_RETURN_IF_ERROR(CheckExtent("size", source.size, source.pixel_stride));
  SPOTTER_RETURN_IF_ERROR(CheckRange("reduction", source.reduction, 1, 8));
  return CheckRange("row_stride", source.row_stride, source.stored().width * source.pixel_stride,
                    kMaxElements);
}

absl::Status CheckPlane(const SamplePlane& plane, Extent size) {
  // A JPEG's colour, at a quarter of the brightness's resolution, and decoded at an eighth.
  constexpr int64_t kMaxReduction = 32;
  if (plane.offset < 0) return Invalid("offset is ", plane.offset, ", but must not be negative");
  SPOTTER_RETURN_IF_ERROR(CheckRange("sample_stride", plane.sample_stride, 1, 4));
  for (const int64_t reduction : {plane.reduction.height, plane.reduction.width}) {
    SPOTTER_RETURN_IF_ERROR(CheckRange("reduction", reduction, 1, kMaxReduction));
  }
  return CheckRange("row_stride", plane.row_stride,
                    (plane.stored(size).width - 1) * plane.sample_stride + 1, kMaxElements);
}

absl::Status CheckSource(const YuvLayout& source) {
  constexpr absl::string_view kNames[] = {"Y", "U", "V"};
  SPOTTER_RETURN_IF_ERROR(CheckExtent("size", source.size, 1));
  for (int c = 0; c < 3; ++c) {
    SPOTTER_RETURN_IF_ERROR(Within(kNames[c], CheckPlane(source.planes[c], source.size)));
  }
  return CheckRange("encoding", static_cast<int>(source.encoding), 0,
                    static_cast<int>(YuvEncoding::kBt709Full));
}

absl::Status CheckInside(const Rect& part, absl::string_view name, Extent whole) {
  const auto& [top, left, size] = part;
  SPOTTER_RETURN_IF_ERROR(CheckExtent("picture", size, 1));
  if (top < 0 || top > whole.height - size.height || left < 0 || left > whole.width - size.width) {
    return Invalid("a picture of ", ToString(size), " at ", ToString(Extent{top, left}),
                   " does not fit a ", name, " of ", ToString(whole));
  }
  return absl::OkStatus();
}

absl::Status CheckPlacement(const Placement& placement) {
  const auto& [canvas, picture, top, left] = placement;
  SPOTTER_RETURN_IF_ERROR(CheckExtent("canvas", canvas, 3));
  return CheckInside({top, left, picture}, "canvas", canvas);
}

}  // namespace

Rect Orientation::Stored(const Rect& upright, Extent stored) const {
  const auto [top, left] = Turn({upright.top, upright.left});
  const Extent size = Turn(upright.size);
  return {flip ? stored.height - top - size.height : top,
          mirror ? stored.width - left - size.width : left, size};
}

absl::Status Validate(const LetterboxDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Within(
      "source", std::visit([](const auto& layout) { return CheckSource(layout); }, desc.source)));
  SPOTTER_RETURN_IF_ERROR(
      Within("crop", CheckInside(desc.CropOrAll(), "source", ExtentOf(desc.source))));
  SPOTTER_RETURN_IF_ERROR(Within("placement", CheckPlacement(desc.placement)));
  const auto& [bgr, mean, scale, pad] = desc.normalization;
  for (int c = 0; c < 3; ++c) {
    if (!std::isfinite((pad - mean[c]) * scale[c])) {
      return Invalid("normalization: pad ", pad, ", mean ", mean[c], " and scale ", scale[c],
                     " must be finite");
    }
  }
  return absl::OkStatus();
}

}  // namespace spotter
