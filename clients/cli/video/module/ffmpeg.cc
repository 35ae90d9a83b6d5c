#include "clients/cli/video/module/ffmpeg.h"

#include <utility>

namespace spotter::cli::video {
namespace {

// Left alone, the scaler takes all YUV for BT.601, in the range that the pixel format implies.
void AdoptColours(const AVFrame& frame, SwsContext& scaler) {
  int* from = nullptr;
  int* to = nullptr;
  int from_full = 0;
  int to_full = 0;
  int brightness = 0;
  int contrast = 0;
  int saturation = 0;
  if (sws_getColorspaceDetails(&scaler, &from, &from_full, &to, &to_full, &brightness, &contrast,
                               &saturation) < 0) {
    return;
  }
  if (frame.color_range == AVCOL_RANGE_JPEG) from_full = 1;
  sws_setColorspaceDetails(&scaler, sws_getCoefficients(frame.colorspace), from_full,
                           sws_getCoefficients(SWS_CS_DEFAULT), to_full, brightness, contrast,
                           saturation);
}

}  // namespace

Owned<AVFrame> NewFrame(int width, int height, AVPixelFormat format) {
  Owned<AVFrame> frame(av_frame_alloc());
  if (frame == nullptr) return nullptr;
  frame->width = width;
  frame->height = height;
  frame->format = format;
  return av_frame_get_buffer(frame.get(), 0) < 0 ? nullptr : std::move(frame);
}

AVFrame* Converter::Convert(const AVFrame& frame, int width, int height, AVPixelFormat format) {
  const Task task(frame.width, frame.height, frame.format, frame.colorspace, frame.color_range,
                  width, height, format);
  if (std::exchange(task_, task) != task) {
    scaler_.reset(sws_getContext(frame.width, frame.height,
                                 static_cast<AVPixelFormat>(frame.format), width, height, format,
                                 SWS_BICUBIC, nullptr, nullptr, nullptr));
    if (scaler_ != nullptr) AdoptColours(frame, *scaler_);
    result_ = NewFrame(width, height, format);
  }
  // An encoder may still hold the last result.
  if (scaler_ == nullptr || result_ == nullptr || av_frame_make_writable(result_.get()) < 0)
    return nullptr;
  const int rows = sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height,
                             result_->data, result_->linesize);
  return rows > 0 ? result_.get() : nullptr;
}

}  // namespace spotter::cli::video
