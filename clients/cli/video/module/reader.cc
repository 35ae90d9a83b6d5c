#include "clients/cli/video/module/reader.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "clients/cli/video/module/ffmpeg.h"

namespace spotter::cli::video {
namespace {

using Clock = std::chrono::steady_clock;
using DisplayMatrix = std::array<int32_t, 9>;

// An address that is silent for this long counts as lost.
constexpr std::chrono::seconds kPatience(10);
// A demuxer may fail for ever at one place.
constexpr int kMaxFailuresInARow = 1000;
// By this much, and a frame, a whole file may end before the length that it states.
constexpr double kSlackSeconds = 0.2;

double SecondsOf(int64_t ticks, AVRational base) {
  return static_cast<double>(ticks) * base.num / base.den;
}

// FFmpeg 6.1 moved it from the stream to the codec's parameters.
std::span<const uint8_t> SideData(const AVStream& stream, AVPacketSideDataType type) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
  const std::span all(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data);
#else
  const std::span all(stream.side_data, stream.nb_side_data);
#endif
  for (const AVPacketSideData& data : all) {
    if (data.type == type) return {data.data, data.size};
  }
  return {};
}

// Turns and mirrors RGB as the matrix says, to the nearest right angle.
Bitmap Upright(const AVFrame& frame, const DisplayMatrix& matrix) {
  const bool sideways = std::llabs(matrix[1]) > std::llabs(matrix[0]);
  Bitmap bitmap{sideways ? frame.height : frame.width, sideways ? frame.width : frame.height};
  // The bytes from a pixel to the one that is shown right of it, and below it.
  ptrdiff_t right = sizeof(Rgb);
  ptrdiff_t down = frame.linesize[0];
  if (sideways) std::swap(right, down);
  const uint8_t* corner = frame.data[0];
  if (matrix[sideways ? 3 : 0] < 0) corner += (bitmap.width - 1) * std::exchange(right, -right);
  if (matrix[sideways ? 1 : 4] < 0) corner += (bitmap.height - 1) * std::exchange(down, -down);
  const int run = right == ptrdiff_t{sizeof(Rgb)} ? bitmap.width : 1;
  for (int y = 0; y < bitmap.height; ++y) {
    for (int x = 0; x < bitmap.width; x += run)
      std::memcpy(&bitmap.at(x, y), corner + y * down + x * right, run * sizeof(Rgb));
  }
  return bitmap;
}

class FfmpegReader final : public Reader {
 public:
  FfmpegReader(bool remote, std::stop_token stop) : remote_(remote), stop_(std::move(stop)) {}

  bool Open(const std::string& name) {
    return frame_ != nullptr && packet_ != nullptr && OpenInput(name) && OpenDecoder();
  }

  std::optional<Bitmap> Read() override {
    while (!stop_.stop_requested()) {
      const int received = avcodec_receive_frame(decoder_.get(), frame_.get());
      if (received == AVERROR_EOF || (received == AVERROR(EAGAIN) && ended_)) break;
      if (received == AVERROR(EAGAIN)) {
        FeedDecoder();
        continue;
      }
      const AVFrame* rgb = received < 0 ? nullptr
                                        : converter_.Convert(*frame_, frame_->width, frame_->height,
                                                             AV_PIX_FMT_RGB24);
      if (rgb != nullptr) return Upright(*rgb, matrix_);
      NoteDamage();
    }
    return std::nullopt;
  }

  double Seconds() const override {
    if (frame_->best_effort_timestamp == AV_NOPTS_VALUE) return 0;
    const int64_t start = stream_->start_time == AV_NOPTS_VALUE ? 0 : stream_->start_time;
    return SecondsOf(av_sat_sub64(frame_->best_effort_timestamp, start), stream_->time_base);
  }

  double Fps() const override {
    for (const AVRational rate : {stream_->avg_frame_rate, stream_->r_frame_rate}) {
      // Some cameras give RTP's clock rate.
      if (const double fps = av_q2d(rate); fps > 0 && fps <= 1000) return fps;
    }
    return 0;
  }

  int64_t FrameCount() const override {
    const double seconds =
        stream_->duration > 0 ? SecondsOf(stream_->duration, stream_->time_base) : StatedSeconds();
    return seconds > 0 ? std::llround(std::clamp(seconds * Fps(), 1.0, 1e12)) : 0;
  }

  Flaw FlawFound() const override {
    // The length is that of the longest stream, which may be the sound.
    const bool short_of_length =
        input_->duration_estimation_method == AVFMT_DURATION_FROM_STREAM &&
        reached_seconds_ + kSlackSeconds + (Fps() > 0 ? 1 / Fps() : 0) < StatedSeconds();
    const bool has_all_packets = stream_->nb_frames > 0 && packets_ >= stream_->nb_frames;
    if (broke_off_ || (short_of_length && !has_all_packets)) return Flaw::kCutOff;
    return damaged_ ? Flaw::kDamaged : Flaw::kNone;
  }

 private:
  struct CloseInput {
    void operator()(AVFormatContext* input) const { avformat_close_input(&input); }
  };

  static int ShouldGiveUp(void* opaque) {
    const auto& reader = *static_cast<const FfmpegReader*>(opaque);
    const bool silent = reader.remote_ && Clock::now() > reader.asked_at_ + kPatience;
    return silent || reader.stop_.stop_requested() ? 1 : 0;
  }

  bool OpenInput(const std::string& name) {
    AVFormatContext* input = avformat_alloc_context();
    if (input == nullptr) return false;
    input->interrupt_callback = {ShouldGiveUp, this};
    if (remote_) input->fps_probe_size = 0;  // It would hold back a camera's first twenty frames.
    AVDictionary* options = nullptr;
    av_dict_set(&options, "rtsp_flags", "prefer_tcp", 0);  // UDP loses parts of large frames.
    avformat_open_input(&input, name.c_str(), nullptr, &options);  // A failure leaves null.
    av_dict_free(&options);
    input_.reset(input);
    asked_at_ = Clock::now();
    return input != nullptr && avformat_find_stream_info(input, nullptr) >= 0;
  }

  bool OpenDecoder() {
    const AVCodec* codec = nullptr;
    const int index = av_find_best_stream(input_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0);
    if (index < 0) return false;
    stream_ = input_->streams[index];
    const std::span<const uint8_t> matrix = SideData(*stream_, AV_PKT_DATA_DISPLAYMATRIX);
    if (matrix.size() >= sizeof(matrix_))
      std::memcpy(matrix_.data(), matrix.data(), sizeof(matrix_));

    decoder_.reset(avcodec_alloc_context3(codec));
    if (decoder_ == nullptr || avcodec_parameters_to_context(decoder_.get(), stream_->codecpar) < 0)
      return false;
    decoder_->pkt_timebase = stream_->time_base;
    decoder_->max_pixels = kMaxPixels;
    decoder_->thread_count = 0;
    // A thread for each frame would delay a camera by as many frames.
    if (remote_ && FrameCount() == 0) decoder_->thread_type = FF_THREAD_SLICE;
    return avcodec_open2(decoder_.get(), codec, nullptr) >= 0;
  }

  // Gives it the next packet, if that is the video's, or tells it of the end.
  void FeedDecoder() {
    av_packet_unref(packet_.get());
    asked_at_ = Clock::now();
    const int read = av_read_frame(input_.get(), packet_.get());
    if (read == AVERROR_INVALIDDATA && ++failures_in_a_row_ < kMaxFailuresInARow)
      return NoteDamage();
    if (read < 0) {
      ended_ = true;
      broke_off_ |= read != AVERROR_EOF;
      return Decode(nullptr);
    }
    failures_in_a_row_ = 0;
    broke_off_ = (packet_->flags & AV_PKT_FLAG_CORRUPT) != 0;  // If it stays the last.
    const AVRational base = input_->streams[packet_->stream_index]->time_base;
    const int64_t end = av_sat_add64(std::max(packet_->pts, packet_->dts), packet_->duration);
    reached_seconds_ = std::max(reached_seconds_, SecondsOf(end, base));
    if (packet_->stream_index != stream_->index) return;
    ++packets_;
    has_key_frame_ |= (packet_->flags & AV_PKT_FLAG_KEY) != 0;
    if (packet_->size > 0) Decode(packet_.get());
  }

  void Decode(const AVPacket* packet) {
    if (avcodec_send_packet(decoder_.get(), packet) < 0) NoteDamage();
  }

  // What is recorded from a camera may well begin between two key frames.
  void NoteDamage() { damaged_ |= has_key_frame_; }

  double StatedSeconds() const { return SecondsOf(input_->duration, {1, AV_TIME_BASE}); }

  const bool remote_;
  const std::stop_token stop_;
  Clock::time_point asked_at_ = Clock::now();
  std::unique_ptr<AVFormatContext, CloseInput> input_;
  const AVStream* stream_ = nullptr;
  DisplayMatrix matrix_ = {};
  Owned<AVCodecContext> decoder_;
  Owned<AVPacket> packet_{av_packet_alloc()};
  Owned<AVFrame> frame_{av_frame_alloc()};
  Converter converter_;

  int64_t packets_ = 0;
  double reached_seconds_ = 0;
  int failures_in_a_row_ = 0;
  bool has_key_frame_ = false;
  bool damaged_ = false;
  bool broke_off_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Reader> OpenFileOrUrl(const std::string& name, std::stop_token stop) {
  av_log_set_level(AV_LOG_QUIET);  // Its messages quote a camera's address, password and all.
  auto reader = std::make_unique<FfmpegReader>(!name.starts_with('/'), std::move(stop));
  if (!reader->Open(name)) return nullptr;
  return reader;
}

}  // namespace spotter::cli::video
