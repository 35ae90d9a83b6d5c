#include <cstdint>

#include <absl/strings/strip.h>
#include <webp/decode.h>

#include "engine/image/codec.h"
#include "engine/image/exif.h"

namespace spotter {
namespace {

const uint8_t* BytesOf(absl::string_view file) {
  return reinterpret_cast<const uint8_t*>(file.data());
}

absl::Status ToStatus(VP8StatusCode code) {
  switch (code) {
    case VP8_STATUS_OK:
      return absl::OkStatus();
    case VP8_STATUS_OUT_OF_MEMORY:
      return absl::ResourceExhaustedError("there is no memory to decode it");
    case VP8_STATUS_NOT_ENOUGH_DATA:
      return Invalid("it is cut off (its data ends before its pixels do)");
    default:
      return Invalid("it cannot be decoded (its data is damaged)");
  }
}

// The first EXIF chunk, if there is one. libwebp's demuxer would allocate for every chunk.
absl::StatusOr<absl::string_view> FindWebpExif(absl::string_view file) {
  constexpr size_t kFraming = 8;  // A chunk's type and length. The file is one chunk.
  constexpr size_t kSignature = 12;
  const auto length_at = [&](size_t chunk) {
    size_t length = 0;
    for (size_t i = kFraming; i > 4; --i) length = length << 8 | BytesOf(file)[chunk + i - 1];
    return length;
  };
  const size_t end = kFraming + length_at(0);
  if (end > file.size()) return Invalid("it is cut off (", file.size(), " of ", end, " bytes)");
  for (size_t at = kSignature; at + kFraming <= end; at += kFraming + RoundUp(length_at(at), 2)) {
    if (file.substr(at, 4) == "EXIF")
      return absl::StripPrefix(file.substr(at + kFraming, length_at(at)), kExifPrefix);
  }
  return absl::string_view();
}

absl::StatusOr<Extent> ReadSize(absl::string_view file) {
  WebPBitstreamFeatures features;
  SPOTTER_RETURN_IF_ERROR(ToStatus(WebPGetFeatures(BytesOf(file), file.size(), &features)));
  if (features.has_animation != 0) return Invalid("it is an animation; send its frames one by one");
  return Extent{features.height, features.width};
}

absl::StatusOr<PictureHeader> ReadWebpHeader(absl::string_view file) {
  SPOTTER_ASSIGN_OR_RETURN(const absl::string_view exif, FindWebpExif(file));
  SPOTTER_ASSIGN_OR_RETURN(const Extent size, ReadSize(file));
  return PictureHeader{size, ExifOrientation(exif)};
}

absl::StatusOr<Pixels> DecodeWebp(absl::string_view file, Extent /*needed*/, cpu::Buffer& memory) {
  SPOTTER_ASSIGN_OR_RETURN(const Extent size, ReadSize(file));
  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0)
    return absl::InternalError("libwebp is not the version that Spotter was built with");
  const PixelLayout layout = PackedLayout(size, 3);
  const size_t bytes = size.height * layout.row_stride;
  auto* data = memory.Reserve<uint8_t>(bytes);
  config.output.colorspace = MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {data, static_cast<int>(layout.row_stride), bytes};
  SPOTTER_RETURN_IF_ERROR(ToStatus(WebPDecode(BytesOf(file), file.size(), &config)));
  return Pixels{data, layout};
}

}  // namespace

const Codec kWebpCodec = {"WebP", ReadWebpHeader, DecodeWebp};

}  // namespace spotter
