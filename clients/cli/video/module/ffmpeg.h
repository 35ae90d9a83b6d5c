#pragma once

// What reading and writing through FFmpeg share.

#include <memory>
#include <tuple>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

namespace spotter::cli::video {

struct Free {
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

// With the padding that FFmpeg's vector code reads and writes. Null if there is no memory.
Owned<AVFrame> NewFrame(int width, int height, AVPixelFormat format);

// Changes the size and format of frames, each of which may differ from the last.
class Converter {
 public:
  // Null if it cannot be done. The result lasts until the next call.
  AVFrame* Convert(const AVFrame& frame, int width, int height, AVPixelFormat format);

 private:
  using Task = std::tuple<int, int, int, AVColorSpace, AVColorRange, int, int, AVPixelFormat>;

  Task task_;
  Owned<SwsContext> scaler_;
  Owned<AVFrame> result_;
};

}  // namespace spotter::cli::video
