#include "engine/image/exif.h"

#include <memory>
#include <string>

#include <libexif/exif-data.h>

namespace spotter {
namespace {

// By the tag's value, from 1.
constexpr Orientation kOrientations[] = {{},
                                         {.mirror = true},
                                         {.mirror = true, .flip = true},
                                         {.flip = true},
                                         {.transpose = true},
                                         {.flip = true, .transpose = true},
                                         {.mirror = true, .flip = true, .transpose = true},
                                         {.mirror = true, .transpose = true}};

// libexif reads no further.
constexpr size_t kMaxExifBytes = 0xfffe;

uint32_t OrientationTag(ExifData& data) {
  const ExifEntry* entry = exif_content_get_entry(data.ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(&data);
  if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) {
    return exif_get_short(entry->data, order);
  }
  return entry->format == EXIF_FORMAT_LONG && entry->size >= 4 ? exif_get_long(entry->data, order)
                                                               : 0;
}

}  // namespace

Orientation ExifOrientation(absl::string_view tiff) {
  if (tiff.empty()) return {};
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(),
                                                                   exif_data_unref);
  if (data == nullptr) throw std::bad_alloc();
  // Otherwise it spends time adding the tags that the standard demands.
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  const std::string segment = absl::StrCat(kExifPrefix, tiff.substr(0, kMaxExifBytes));
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(segment.data()),
                      segment.size());
  const uint32_t tag = OrientationTag(*data);
  return tag >= 1 && tag <= std::size(kOrientations) ? kOrientations[tag - 1] : Orientation{};
}

}  // namespace spotter
