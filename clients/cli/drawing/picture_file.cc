#include "clients/cli/drawing/picture_file.h"

#include <memory>
#include <string_view>
#include <utility>

#include <absl/strings/ascii.h>
#include <libexif/exif-loader.h>
#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>
#include <webp/demux.h>

namespace spotter::cli {
namespace {

using namespace std::string_view_literals;
using Exif = std::unique_ptr<ExifData, decltype(&exif_data_unref)>;
using TurboJpeg = std::unique_ptr<void, decltype(&tjDestroy)>;

constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1a\n";
constexpr int kJpegQuality = 92;

// The pixels in the file's order. Each has four bytes and starts with red, green and blue.
struct Stored {
  int width = 0;
  int height = 0;
  std::vector<std::array<uint8_t, 4>> pixels;
  Exif exif{nullptr, exif_data_unref};
};

// The C libraries take bytes as unsigned, and some as mutable although they only read them.
unsigned char* Bytes(std::string_view bytes) {
  return reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
}

absl::StatusOr<Stored> DecodeJpeg(std::string_view file) {
  const TurboJpeg decoder(tjInitDecompress(), tjDestroy);
  const auto failed = [&](int result) {  // A webcam's stray bytes give only a warning.
    return result != 0 && tjGetErrorCode(decoder.get()) == TJERR_FATAL;
  };
  Stored stored;
  int subsampling = 0;
  int colours = 0;
  // This fails for a rare subsampling, but only after it has told the size.
  tjDecompressHeader3(decoder.get(), Bytes(file), file.size(), &stored.width, &stored.height,
                      &subsampling, &colours);
  stored.pixels.resize(static_cast<size_t>(stored.width) * stored.height);
  const bool inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  if (stored.pixels.empty() ||
      failed(tjDecompress2(decoder.get(), Bytes(file), file.size(), stored.pixels[0].data(),
                           stored.width, 0, stored.height, inks ? TJPF_CMYK : TJPF_RGBX, 0))) {
    return absl::InvalidArgumentError(tjGetErrorStr2(decoder.get()));
  }
  if (inks) {  // They are stored inverted.
    for (auto& [red, green, blue, white] : stored.pixels) {
      for (uint8_t* sample : {&red, &green, &blue}) *sample = *sample * white / 255;
    }
  }
  const std::unique_ptr<ExifLoader, decltype(&exif_loader_unref)> loader(exif_loader_new(),
                                                                         exif_loader_unref);
  exif_loader_write(loader.get(), Bytes(file), file.size());
  stored.exif.reset(exif_loader_get_data(loader.get()));
  return stored;
}

Exif ExifOfChunk(std::string_view chunk) {
  constexpr std::string_view kPrefix = "Exif\0\0"sv;  // Which libexif needs, and most leave out.
  std::string exif(chunk);
  if (!exif.starts_with(kPrefix)) exif.insert(0, kPrefix);
  return {exif_data_new_from_data(Bytes(exif), exif.size()), exif_data_unref};
}

// Empty if there is none. A chunk is its length, type, contents and checksum.
std::string_view FindPngChunk(std::string_view file, std::string_view type) {
  for (size_t at = kPngSignature.size(); at + 12 <= file.size();) {
    const size_t length = png_get_uint_32(Bytes(file) + at);
    if (file.substr(at + 4, 4) == type) return file.substr(at + 8, length);
    at += length + 12;
  }
  return {};
}

absl::StatusOr<Stored> DecodePng(std::string_view file) {
  png_image png = {.version = PNG_IMAGE_VERSION};
  Stored stored;
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) != 0) {
    png.format = PNG_FORMAT_RGBA;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    stored.width = png.width;
    stored.height = png.height;
    stored.pixels.resize(static_cast<size_t>(png.width) * png.height);
    png_image_finish_read(&png, nullptr, stored.pixels.data(), 0, nullptr);
  }
  if (PNG_IMAGE_FAILED(png)) return absl::InvalidArgumentError(png.message);
  stored.exif = ExifOfChunk(FindPngChunk(file, "eXIf"));
  return stored;
}

absl::StatusOr<Stored> DecodeWebp(std::string_view file) {
  Stored stored;
  WebPGetInfo(Bytes(file), file.size(), &stored.width, &stored.height);
  stored.pixels.resize(static_cast<size_t>(stored.width) * stored.height);
  const WebPData data = {Bytes(file), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data),
                                                                        WebPDemuxDelete);
  if (stored.pixels.empty() || chunks == nullptr ||
      WebPDecodeRGBAInto(Bytes(file), file.size(), stored.pixels[0].data(),
                         4 * stored.pixels.size(), 4 * stored.width) == nullptr) {
    return absl::InvalidArgumentError("libwebp cannot decode it");
  }
  if (WebPChunkIterator exif; WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0) {
    stored.exif = ExifOfChunk({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return stored;
}

// From 1, which is upright, to 8.
int OrientationOf(ExifData* exif) {
  if (exif == nullptr) return 1;
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < 2) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(exif);
  const bool wide = entry->format == EXIF_FORMAT_LONG && entry->size >= 4;
  const uint32_t value =
      wide ? exif_get_long(entry->data, order) : exif_get_short(entry->data, order);
  return value >= 1 && value <= 8 ? value : 1;
}

Bitmap TurnUpright(const Stored& stored) {
  const int orientation = OrientationOf(stored.exif.get());
  const bool transposed = orientation >= 5;
  const bool columns_reversed = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool rows_reversed =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Bitmap upright =
      transposed ? Bitmap{stored.height, stored.width} : Bitmap{stored.width, stored.height};
  auto pixel = stored.pixels.begin();
  for (int row = 0; row < stored.height; ++row) {
    for (int column = 0; column < stored.width; ++column, ++pixel) {
      int x = columns_reversed ? stored.width - 1 - column : column;
      int y = rows_reversed ? stored.height - 1 - row : row;
      if (transposed) std::swap(x, y);
      upright.at(x, y) = {(*pixel)[0], (*pixel)[1], (*pixel)[2]};
    }
  }
  return upright;
}

absl::StatusOr<std::string> EncodeJpeg(const Bitmap& bitmap) {
  const TurboJpeg encoder(tjInitCompress(), tjDestroy);
  // Full colour resolution keeps thin lines crisp.
  unsigned long size = tjBufSize(bitmap.width, bitmap.height, TJSAMP_444);
  std::string file(size, '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(file.data());
  if (tjCompress2(encoder.get(), bitmap.pixels[0].data(), bitmap.width, 0, bitmap.height, TJPF_RGB,
                  &bytes, &size, TJSAMP_444, kJpegQuality, TJFLAG_NOREALLOC) != 0) {
    return absl::InvalidArgumentError(tjGetErrorStr2(encoder.get()));
  }
  file.resize(size);
  return file;
}

absl::StatusOr<std::string> EncodePng(const Bitmap& bitmap) {
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(bitmap.width),
                   .height = static_cast<png_uint_32>(bitmap.height),
                   .format = PNG_FORMAT_RGB,
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&png, file.data(), &size, 0, bitmap.pixels.data(), 0, nullptr) ==
      0) {
    return absl::InvalidArgumentError(png.message);
  }
  file.resize(size);
  return file;
}

}  // namespace

std::optional<FileFormat> FormatOfName(const std::filesystem::path& name) {
  const std::string extension = absl::AsciiStrToLower(name.extension().string());
  if (extension == ".jpg" || extension == ".jpeg") return FileFormat::kJpeg;
  if (extension == ".png") return FileFormat::kPng;
  return std::nullopt;
}

absl::StatusOr<Bitmap> DecodeUpright(const std::string& file) {
  const absl::StatusOr<Stored> stored = file.starts_with(kPngSignature) ? DecodePng(file)
                                        : file.starts_with("RIFF")      ? DecodeWebp(file)
                                                                        : DecodeJpeg(file);
  if (!stored.ok()) return stored.status();
  return TurnUpright(*stored);
}

absl::StatusOr<std::string> Encode(const Bitmap& bitmap, FileFormat format) {
  return format == FileFormat::kPng ? EncodePng(bitmap) : EncodeJpeg(bitmap);
}

}  // namespace spotter::cli
