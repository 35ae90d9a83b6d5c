#include "engine/image/codec.h"

#include <algorithm>
#include <string_view>

namespace spotter {
namespace {

using namespace std::string_view_literals;

// In a signature, ? stands for any byte.
bool StartsLike(absl::string_view file, std::string_view signature) {
  return file.size() >= signature.size() &&
         std::equal(signature.begin(), signature.end(), file.begin(),
                    [](char wanted, char byte) { return wanted == '?' || wanted == byte; });
}

constexpr std::pair<std::string_view, const Codec*> kCodecs[] = {
    {"\xff\xd8", &kJpegCodec}, {"\x89PNG", &kPngCodec}, {"RIFF????WEBP", &kWebpCodec}};

constexpr std::pair<std::string_view, absl::string_view> kOtherFormats[] = {
    {"GIF8?a", "GIF"},
    {"BM????\0\0\0\0"sv, "BMP"},
    {"II*\0"sv, "TIFF"},
    {"MM\0*"sv, "TIFF"},
    {"????ftypavi", "AVIF"},
    {"????ftyphei", "HEIC"},
    {"????ftypmif1", "HEIF"},
    {"????ftyp", "MP4 or QuickTime video"},
    {"????jP  ", "JPEG 2000"},
    {"????JXL ", "JPEG XL"},
    {"\xff\x0a", "JPEG XL"},
    {"P5\n", "PGM"},
    {"P6\n", "PPM"},
    {"%PDF", "PDF"},
    {"data:image/", "a data URL"},
    {"/9j/", "base64 text"},
    {"iVBORw0K", "base64 text"}};

}  // namespace

absl::StatusOr<const Codec*> CodecFor(absl::string_view file) {
  if (file.empty()) return Invalid("the picture is empty");
  for (const auto& [signature, codec] : kCodecs) {
    if (StartsLike(file, signature)) return codec;
  }
  constexpr absl::string_view kAdvice = "send the bytes of a JPEG, PNG or WebP file, or raw pixels";
  for (const auto& [signature, name] : kOtherFormats) {
    if (StartsLike(file, signature)) return Invalid("the picture is ", name, "; ", kAdvice);
  }
  return Invalid("the ", file.size(), " bytes are not a picture in a known format; ", kAdvice);
}

}  // namespace spotter
