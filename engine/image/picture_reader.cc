#include "engine/image/picture_reader.h"

#include <utility>

#include "engine/image/raw_frame.h"

namespace spotter {
namespace {

// A stream of 4K frames reuses its memory. One large photo does not pin more.
constexpr int64_t kKeptPixels = 4096 * int64_t{2304};

}  // namespace

absl::StatusOr<Extent> PictureReader::Open(const Picture& picture) {
  Close();
  if (const auto* frame = std::get_if<RawPicture>(&picture)) {
    SPOTTER_ASSIGN_OR_RETURN(pixels_, PixelsOf(*frame));
    return ExtentOf(pixels_->layout);
  }
  const std::span<const uint8_t> bytes = std::get<EncodedPicture>(picture).bytes;
  file_ = {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  SPOTTER_ASSIGN_OR_RETURN(const Codec* codec, CodecFor(file_));
  const absl::StatusOr<PictureHeader> header = codec->read_header(file_);
  SPOTTER_RETURN_IF_ERROR(
      Within(codec->name, header.ok() ? CheckPictureSize(header->size) : header.status()));
  codec_ = codec;
  orientation_ = header->orientation;
  memory_is_large_ = header->size.height * header->size.width > kKeptPixels;
  return orientation_.Turn(header->size);
}

absl::Status PictureReader::Decode(Extent needed) {
  if (codec_ == nullptr) {
    return pixels_ ? absl::OkStatus() : absl::FailedPreconditionError("no picture is open");
  }
  pixels_.reset();
  const absl::StatusOr<Pixels> pixels = codec_->decode(file_, orientation_.Turn(needed), memory_);
  if (pixels.ok()) pixels_ = *pixels;
  return Within(codec_->name, pixels.status());
}

absl::Status PictureReader::WriteCanvas(const Placement& placement,
                                        const Normalization& normalization, cpu::Isa isa,
                                        cpu::Context& context, float* canvas) {
  if (!pixels_) return absl::FailedPreconditionError("no picture is decoded");
  const LetterboxDesc desc = {pixels_->layout, orientation_, placement, normalization};
  if (!letterbox_ || letterbox_->desc() != desc || letterbox_->isa() != isa) {
    SPOTTER_ASSIGN_OR_RETURN(letterbox_, cpu::Letterbox::Create(desc, isa));
  }
  return letterbox_->Run(context, pixels_->data, canvas);
}

void PictureReader::Close() {
  codec_ = nullptr;
  file_ = {};
  orientation_ = {};
  pixels_.reset();
  if (std::exchange(memory_is_large_, false)) memory_ = {};
}

}  // namespace spotter
