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

absl::Status CheckSource(const PixelLayout& source) {
  const auto [first, last] = std::ranges::minmax(source.rgb);
  if (first < 0 || last >= source.pixel_stride) {
    return Invalid("rgb is ", absl::StrJoin(source.rgb, ","), ", but pixel_stride is ",
                   source.pixel_stride);
  }
  SPOTTER_RETURN_IF_ERROR(CheckExtent("size", source.size, source.pixel_stride));
  if (source.reduction < 1 || source.reduction > 8) {
    return Invalid("reduction is ", source.reduction, ", but must be from 1 to 8");
  }
  const int64_t row = source.stored().width * source.pixel_stride;
  if (source.row_stride < row || source.row_stride > kMaxElements) {
    return Invalid("row_stride is ", source.row_stride, ", but must be from ", row, " to ",
                   kMaxElements);
  }
  return absl::OkStatus();
}

absl::Status CheckPlacement(const Placement& placement) {
  const auto& [canvas, picture, top, left] = placement;
  SPOTTER_RETURN_IF_ERROR(CheckExtent("canvas", canvas, 3));
  SPOTTER_RETURN_IF_ERROR(CheckExtent("picture", picture, 3));
  if (top < 0 || top > canvas.height - picture.height || left < 0 ||
      left > canvas.width - picture.width) {
    return Invalid("a picture of ", ToString(picture), " at ", ToString(Extent{top, left}),
                   " does not fit a canvas of ", ToString(canvas));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Validate(const LetterboxDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Within("source", CheckSource(desc.source)));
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
