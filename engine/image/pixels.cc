#include "engine/image/pixels.h"

#include <algorithm>

namespace spotter {

absl::Status CheckPictureSize(Extent size) {
  const auto [least, most] = std::minmax(size.height, size.width);
  if (least < 1) {
    return Invalid("the size is ", size.width, "x", size.height,
                   ", but no side may be zero or less");
  }
  if (most > kMaxPictureSide || least * most > kMaxPicturePixels) {
    return Invalid("the size is ", size.width, "x", size.height, ", past the limit of ",
                   kMaxPicturePixels, " pixels, or ", kMaxPictureSide, " on a side");
  }
  return absl::OkStatus();
}

PixelLayout PackedLayout(Extent size, int64_t channels, int64_t reduction) {
  PixelLayout layout = {.size = size, .pixel_stride = channels, .reduction = reduction};
  layout.row_stride = layout.stored().width * channels;
  if (channels == 1) layout.rgb = {0, 0, 0};
  return layout;
}

}  // namespace spotter
