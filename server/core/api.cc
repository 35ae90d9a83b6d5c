#include "server/core/api.h"

#include <google/protobuf/util/time_util.h>

#include "kernels/status.h"

namespace spotter::server {
namespace {

// FrameInfo is sent back, and a reply that waits for its reader holds no place in the queue.
constexpr size_t kMaxFrameInfoBytes = 1024;

std::span<const uint8_t> Bytes(const std::string& field) {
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

// The picture points into the request.
absl::StatusOr<Picture> ToPicture(const v1::DetectRequest& request) {
  if (request.has_encoded()) return EncodedPicture{Bytes(request.encoded())};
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
  options.labels.assign(message.labels().begin(), message.labels().end());
  return options;
}

v1::Detection ToMessage(const Detection& detection, const ModelInfo& model) {
  v1::Detection message;
  v1::Box& box = *message.mutable_box();
  box.set_x_min(detection.box.x_min);
  box.set_y_min(detection.box.y_min);
  box.set_x_max(detection.box.x_max);
  box.set_y_max(detection.box.y_max);
  message.set_score(detection.score);
  message.set_class_id(detection.class_id);
  message.set_label(model.labels[detection.class_id]);
  for (const Landmark& landmark : detection.landmarks) {
    v1::Landmark& point = *message.add_landmarks();
    point.set_x(landmark.x);
    point.set_y(landmark.y);
    if (landmark.score) point.set_score(*landmark.score);
  }
  return message;
}

v1::Model ToMessage(const ModelInfo& info) {
  v1::Model message;
  message.set_name(info.name);
  message.mutable_labels()->Add(info.labels.begin(), info.labels.end());
  message.set_input_width(info.input_width);
  message.set_input_height(info.input_height);
  message.set_device(info.device);
  message.set_precision(info.precision);
  message.set_family(info.family);
  v1::DetectOptions& defaults = *message.mutable_defaults();
  defaults.set_min_score(info.thresholds.min_score);
  defaults.set_max_overlap_iou(info.thresholds.max_overlap_iou);
  defaults.set_max_detections(info.thresholds.max_detections);
  return message;
}

google::protobuf::Duration ToMessage(std::chrono::nanoseconds time) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(time.count());
}

v1::Timing ToMessage(std::chrono::nanoseconds queued, const StageTimes& times) {
  v1::Timing message;
  *message.mutable_queue() = ToMessage(queued);
  *message.mutable_decode() = ToMessage(times.decode);
  *message.mutable_preprocess() = ToMessage(times.preprocess);
  *message.mutable_network() = ToMessage(times.network);
  *message.mutable_postprocess() = ToMessage(times.postprocess);
  return message;
}

}  // namespace

absl::StatusOr<v1::DetectResponse> Api::Detect(const v1::DetectRequest& request,
                                               Detector::Workspace& workspace,
                                               std::chrono::nanoseconds queued) const {
  SPOTTER_ASSIGN_OR_RETURN(const Detector* detector, registry_.Find(request.model()));
  const ModelInfo& model = detector->info();
  if (request.frame().ByteSizeLong() > kMaxFrameInfoBytes) {
    return Invalid("frame is over the limit of ", kMaxFrameInfoBytes, " bytes");
  }
  SPOTTER_ASSIGN_OR_RETURN(const Picture picture, ToPicture(request));
  SPOTTER_ASSIGN_OR_RETURN(const DetectResult result,
                           detector->Detect(picture, ToOptions(request.options()), workspace));
  metrics_.RecordStages(queued, result.times);

  v1::DetectResponse response;
  for (const Detection& detection : result.detections) {
    *response.add_detections() = ToMessage(detection, model);
  }
  response.set_image_width(result.width);
  response.set_image_height(result.height);
  response.set_model(model.name);
  if (request.has_frame()) *response.mutable_frame() = request.frame();
  *response.mutable_timing() = ToMessage(queued, result.times);
  return response;
}

v1::ListModelsResponse Api::ListModels() const {
  v1::ListModelsResponse response;
  for (const auto& detector : registry_.all()) *response.add_models() = ToMessage(detector->info());
  return response;
}

}  // namespace spotter::server
