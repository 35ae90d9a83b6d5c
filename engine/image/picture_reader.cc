#include "engine/image/picture_reader.h"

#include <utility>

#include "engine/image/raw_frame.h"

namespace spotter {
namespace {

// A stream of 4K frames reuses its memory. One large photo does not pin more.
constexpr int64_t kKeptPixels = 4096 * int64_t{2304};

// A few bytes of lossless WebP or arithmetic JPEG can fill any size. No PNG is as dense as this.
constexpr int64_t kMaxPixelsPerByte = 10'000;

bool IsLarge(Extent size) { return size.height * size.width > kKeptPixels; }

absl::Status CheckClaim(Extent size, int64_t file_bytes) {
  SPOTTER_RETURN_IF_ERROR(CheckPictureSize(size));
  if (!IsLarge(size) || size.height * size.width <= kMaxPixelsPerByte * file_bytes)
    return absl::OkStatus();
  return Invalid("its ", file_bytes, " bytes claim ", size.width, "x", size.height,
                 ", past the limit of ", kMaxPixelsPerByte, " pixels a byte");
}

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
  SPOTTER_RETURN_IF_ERROR(Within(
      codec->name, header.ok() ? CheckClaim(header->size, std::ssize(file_)) : header.status()));
  codec_ = codec;
  orientation_ = header->orientation;
  memory_is_large_ = IsLarge(header->size);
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

absl::StatusOr<PictureReader::Source> PictureReader::SourceOf(
    const Rect& window, const Placement& placement, const Normalization& normalization) const {
  if (!pixels_) return absl::FailedPreconditionError("no picture is decoded");
  return Source{{pixels_->layout, orientation_, placement, normalization,
                 orientation_.Stored(window, ExtentOf(pixels_->layout))},
                pixels_->data};
}

absl::Status PictureReader::WriteCanvas(const Rect& window, const Placement& placement,
                                        const Normalization& normalization, cpu::Isa isa,
                                        cpu::Context& context, float* canvas) {
  SPOTTER_ASSIGN_OR_RETURN(const Source source, SourceOf(window, placement, normalization));
  if (!letterbox_ || letterbox_->desc() != source.desc || letterbox_->isa() != isa) {
    SPOTTER_ASSIGN_OR_RETURN(letterbox_, cpu::Letterbox::Create(source.desc, isa));
  }
  return letterbox_->Run(context, source.data, canvas);
}

void PictureReader::Close() {
  codec_ = nullptr;
  file_ = {};
  orientation_ = {};
  pixels_.reset();
  if (std::exchange(memory_is_large_, false)) memory_ = {};
}

}  // namespace spotter
