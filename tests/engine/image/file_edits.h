#pragma once

// Pieces of picture files, for the forms that no encoder writes.

#include <zlib.h>

#include <cstdint>
#include <string>

namespace spotter::test {

inline std::string BigEndian(uint32_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

inline std::string LittleEndian(uint32_t value, int bytes) {
  const std::string text = BigEndian(value, bytes);
  return {text.rbegin(), text.rend()};
}

inline std::string Inserted(std::string file, size_t at, const std::string& piece) {
  return file.insert(at, piece);
}

inline std::string TiffWithOrientation(int value) {
  using namespace std::string_literals;
  return "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01"s + BigEndian(value, 2) + "\0\0\0\0\0\0"s;
}

inline std::string App1(const std::string& body) {
  return "\xff\xe1" + BigEndian(body.size() + 2, 2) + body;
}

inline std::string JpegWithOrientation(const std::string& jpeg, int value) {
  return Inserted(jpeg, 2, App1(std::string("Exif\0\0", 6) + TiffWithOrientation(value)));
}

inline constexpr size_t kPngHeaderEnd = 33;

inline std::string PngChunk(const std::string& type_and_body) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(type_and_body.data());
  return BigEndian(type_and_body.size() - 4, 4) + type_and_body +
         BigEndian(crc32(0, bytes, type_and_body.size()), 4);
}

inline constexpr size_t kWebpHeaderEnd = 12;

inline std::string RiffChunk(const std::string& type, const std::string& body) {
  return type + LittleEndian(body.size(), 4) + body + std::string(body.size() % 2, '\0');
}

// `webp` has just one chunk, of that size. A chunk of an odd length comes before the EXIF.
inline std::string WebpWithExif(const std::string& webp, int height, int width,
                                const std::string& exif) {
  const std::string header =
      LittleEndian(0x08, 4) + LittleEndian(width - 1, 3) + LittleEndian(height - 1, 3);
  return RiffChunk("RIFF", "WEBP" + RiffChunk("VP8X", header) + webp.substr(kWebpHeaderEnd) +
                               RiffChunk("note", "odd") + RiffChunk("EXIF", exif));
}

}  // namespace spotter::test
