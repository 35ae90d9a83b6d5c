#include "server/core/request.h"

#include "kernels/status.h"

namespace spotter::server {
namespace {

std::span<const uint8_t> Bytes(absl::string_view field) {
  return {reinterpret_cast<const uint8_t*>(field.data()), field.size()};
}

absl::StatusOr<PixelFormat> ToPixelFormat(v1::PixelFormat format) {
  switch (format) {
    case v1::PIXEL_FORMAT_RGB:
      return PixelFormat::kRgb;
    case v1::PIXEL_FORMAT_BGR:
      return PixelFormat::kBgr;
    case v1::PIXEL_FORMAT_RGBA:
      return PixelFormat::kRgba;
    case v1::PIXEL_FORMAT_BGRA:
      return PixelFormat::kBgra;
    case v1::PIXEL_FORMAT_GRAY:
      return PixelFormat::kGray;
    case v1::PIXEL_FORMAT_NV12:
      return PixelFormat::kNv12;
    case v1::PIXEL_FORMAT_NV21:
      return PixelFormat::kNv21;
    case v1::PIXEL_FORMAT_I420:
      return PixelFormat::kI420;
    case v1::PIXEL_FORMAT_YUYV:
      return PixelFormat::kYuyv;
    case v1::PIXEL_FORMAT_UYVY:
      return PixelFormat::kUyvy;
    case v1::PIXEL_FORMAT_UNSPECIFIED:
      return Invalid("raw.format is not set");
    default:
      return Invalid("raw.format ", format, " is unknown");
  }
}

absl::StatusOr<YuvEncoding> ToYuvEncoding(v1::YuvEncoding encoding) {
  switch (encoding) {
    case v1::YUV_ENCODING_UNSPECIFIED:
    case v1::YUV_ENCODING_BT601_LIMITED:
      return YuvEncoding::kBt601Limited;
    case v1::YUV_ENCODING_BT601_FULL:
      return YuvEncoding::kBt601Full;
    case v1::YUV_ENCODING_BT709_LIMITED:
      return YuvEncoding::kBt709Limited;
    case v1::YUV_ENCODING_BT709_FULL:
      return YuvEncoding::kBt709Full;
    default:
      return Invalid("raw.yuv_encoding ", encoding, " is unknown");
  }
}

Tiling ToTiling(const v1::Tiling& message) {
  Tiling tiling;
  if (message.has_width()) tiling.width = message.width();
  if (message.has_height()) tiling.height = message.height();
  if (message.has_overlap()) tiling.overlap = message.overlap();
  return tiling;
}

}  // namespace

Picture ToPicture(absl::string_view file) { return EncodedPicture{Bytes(file)}; }

absl::StatusOr<Picture> ToPicture(const v1::DetectRequest& request) {
  if (request.has_encoded()) return ToPicture(request.encoded());
  if (!request.has_raw()) return Invalid("the request has no picture: set encoded or raw");
  const v1::RawImage& raw = request.raw();
  RawPicture picture{.width = raw.width(), .height = raw.height(), .data = Bytes(raw.data())};
  SPOTTER_ASSIGN_OR_RETURN(picture.format, ToPixelFormat(raw.format()));
  SPOTTER_ASSIGN_OR_RETURN(picture.yuv_encoding, ToYuvEncoding(raw.yuv_encoding()));
  for (const v1::Plane& plane : raw.planes()) {
    picture.planes.push_back({plane.offset(), plane.stride()});
  }
  return picture;
}

DetectOptions ToOptions(const v1::DetectOptions& message) {
  DetectOptions options;
  if (message.has_min_score()) options.min_score = message.min_score();
  if (message.has_max_overlap_iou()) options.max_overlap_iou = message.max_overlap_iou();
  if (message.has_max_detections()) options.max_detections = message.max_detections();
  options.labels.assign_range(message.labels());
  for (const auto& entry : message.label_min_scores())
    options.label_min_scores.emplace(entry.first, entry.second);
  options.class_blind_nms = message.class_blind_nms();
  if (message.has_region()) {
    const v1::Region& region = message.region();
    options.region = {region.y(), region.x(), {region.height(), region.width()}};
  }
  if (message.has_tiling()) options.tiling = ToTiling(message.tiling());
  return options;
}

}  // namespace spotter::server
