#include "clients/cli/video/module/writer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "clients/cli/video/module/ffmpeg.h"

namespace spotter::cli::video {
namespace {

constexpr AVRational kFineTick = {1, 90'000};
// AVI stores an empty frame for each tick that has none.
constexpr AVRational kCoarseTick = {1, 100};
constexpr double kUsualFps = 25;
constexpr int kJpegQuality = 3 * FF_QP2LAMBDA;

class FfmpegWriter final : public Writer {
 public:
  bool Open(const std::string& path, Codec codec, double fps, int width, int height) {
    AVFormatContext* output = nullptr;
    avformat_alloc_output_context2(&output, nullptr, nullptr, path.c_str());
    output_.reset(output);
    if (output == nullptr || packet_ == nullptr || !OpenEncoder(codec, fps, width, height))
      return false;
    stream_ = avformat_new_stream(output, nullptr);
    if (stream_ == nullptr) return false;
    stream_->time_base = encoder_->time_base;
    if (fps > 0) stream_->avg_frame_rate = encoder_->framerate;
    return avcodec_parameters_from_context(stream_->codecpar, encoder_.get()) >= 0 &&
           avio_open(&output->pb, path.c_str(), AVIO_FLAG_WRITE) >= 0 &&
           avformat_write_header(output, nullptr) >= 0;
  }

  bool Write(const Bitmap& bitmap, double seconds) override {
    const Owned<AVFrame> rgb = NewFrame(bitmap.width, bitmap.height, AV_PIX_FMT_RGB24);
    if (rgb == nullptr) return false;
    for (int y = 0; y < bitmap.height; ++y) {
      std::memcpy(rgb->data[0] + ptrdiff_t{y} * rgb->linesize[0], &bitmap.at(0, y),
                  bitmap.width * sizeof(Rgb));
    }
    AVFrame* frame = converter_.Convert(*rgb, encoder_->width, encoder_->height, encoder_->pix_fmt);
    if (frame == nullptr) return false;
    tick_ = std::max<int64_t>(tick_ + 1, std::llround(seconds / av_q2d(encoder_->time_base)));
    frame->pts = tick_;
    frame->quality = encoder_->global_quality;
    return Encode(frame);
  }

  bool Close() override {
    const bool encoded = Encode(nullptr);
    return av_write_trailer(output_.get()) >= 0 && avio_closep(&output_->pb) >= 0 && encoded;
  }

 private:
  struct CloseOutput {
    void operator()(AVFormatContext* output) const {
      avio_closep(&output->pb);
      avformat_free_context(output);
    }
  };

  bool OpenEncoder(Codec kind, double fps, int width, int height) {
    const bool jpeg = kind == Codec::kMotionJpeg;
    const AVCodec* codec = avcodec_find_encoder(jpeg ? AV_CODEC_ID_MJPEG : AV_CODEC_ID_H264);
    encoder_.reset(avcodec_alloc_context3(codec));
    if (codec == nullptr || encoder_ == nullptr) return false;
    // The codecs take even sides only.
    encoder_->width = width + width % 2;
    encoder_->height = height + height % 2;
    encoder_->colorspace = AVCOL_SPC_BT470BG;
    encoder_->framerate = av_d2q(fps > 0 ? fps : kUsualFps, 100'000);
    // With frames out of order, an MP4 of uneven times states a wrong length.
    encoder_->max_b_frames = 0;
    if (jpeg) {
      encoder_->pix_fmt = AV_PIX_FMT_YUVJ420P;
      encoder_->time_base = fps > 0 ? av_inv_q(encoder_->framerate) : kCoarseTick;
      encoder_->flags |= AV_CODEC_FLAG_QSCALE;
      encoder_->global_quality = kJpegQuality;
    } else {
      encoder_->pix_fmt = AV_PIX_FMT_YUV420P;
      encoder_->time_base = kFineTick;
      encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    }
    return avcodec_open2(encoder_.get(), codec, nullptr) >= 0;
  }

  // Null for the end.
  bool Encode(const AVFrame* frame) {
    int result = avcodec_send_frame(encoder_.get(), frame);
    while (result >= 0) {
      result = avcodec_receive_packet(encoder_.get(), packet_.get());
      if (result == AVERROR(EAGAIN) || result == AVERROR_EOF) return true;
      if (result < 0) break;
      packet_->duration = av_rescale_q(1, av_inv_q(encoder_->framerate), encoder_->time_base);
      av_packet_rescale_ts(packet_.get(), encoder_->time_base, stream_->time_base);
      result = av_interleaved_write_frame(output_.get(), packet_.get());
    }
    return false;
  }

  std::unique_ptr<AVFormatContext, CloseOutput> output_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext> encoder_;
  Owned<AVPacket> packet_{av_packet_alloc()};
  Converter converter_;
  int64_t tick_ = -1;
};

}  // namespace

std::unique_ptr<Writer> Create(const std::string& path, Codec codec, double fps, int width,
                               int height) {
  av_log_set_level(AV_LOG_QUIET);
  auto writer = std::make_unique<FfmpegWriter>();
  if (!writer->Open(path, codec, fps, width, height)) return nullptr;
  return writer;
}

}  // namespace spotter::cli::video
