#include <png.h>

#include <csetjmp>
#include <cstring>
#include <new>

#include <absl/strings/strip.h>

#include "engine/image/codec.h"
#include "engine/image/exif.h"

namespace spotter {
namespace {

// Twice the longest row. After the last row libpng inflates whatever data is left, however much.
constexpr size_t kMaxBytesPerRow = size_t{1} << 20;

class PngFile {
 public:
  explicit PngFile(absl::string_view file)
      : rest_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError, OnWarning)),
        info_(png_create_info_struct(png_)) {}
  ~PngFile() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngFile(const PngFile&) = delete;
  PngFile& operator=(const PngFile&) = delete;

  absl::Status ReadHeader() {
    if (info_ == nullptr) throw std::bad_alloc();
    return Guard([this] {
      png_set_read_fn(png_, this, OnRead);
      // The caller checks the size, with a clearer message.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Text and colour profiles are skipped, not inflated.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
  }

  Extent size() const {
    return {png_get_image_height(png_, info_), png_get_image_width(png_, info_)};
  }

  absl::StatusOr<Pixels> Decode(cpu::Buffer& memory) {
    const bool colour = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) != 0;
    const PixelLayout layout = PackedLayout(size(), colour ? 3 : 1);
    auto* data = memory.Reserve<uint8_t>(layout.size.height * layout.row_stride);
    SPOTTER_RETURN_IF_ERROR(Guard([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < layout.size.height; ++y) {
          allowance_ = kMaxBytesPerRow;
          png_read_row(png_, data + y * layout.row_stride, nullptr);
        }
      }
      allowance_ = rest_.size();
      png_read_end(png_, nullptr);
    }));
    return Pixels{data, layout};
  }

 private:
  // libpng leaves by longjmp, so nothing in `calls` may need a destructor.
  template <typename Calls>
  absl::Status Guard(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) == 0) calls();
    return outcome_;
  }

  [[noreturn]] static void OnError(png_structp png, png_const_charp message) {
    static_cast<PngFile*>(png_get_error_ptr(png))->outcome_ =
        Invalid("it cannot be decoded (", message, ")");
    png_longjmp(png, 1);
  }

  static void OnWarning(png_structp /*png*/, png_const_charp /*message*/) {}

  static void OnRead(png_structp png, png_bytep to, size_t count) {
    PngFile& file = *static_cast<PngFile*>(png_get_io_ptr(png));
    if (count > file.rest_.size()) png_error(png, "cut off");
    if (count > file.allowance_) png_error(png, "far more data than pixels");
    std::memcpy(to, file.rest_.data(), count);
    file.rest_.remove_prefix(count);
    file.allowance_ -= count;
  }

  absl::string_view rest_;
  size_t allowance_ = rest_.size();  // The bytes that the current step may still read.
  absl::Status outcome_;
  png_structp png_;
  png_infop info_;
};

// The first eXIf chunk, if there is one. It may follow the pixels, where libpng would come to it
// only after decoding them.
absl::StatusOr<absl::string_view> FindPngExif(absl::string_view file) {
  constexpr size_t kSignature = 8;
  constexpr size_t kFraming = 12;  // A chunk's length, type and checksum.
  absl::string_view exif;
  for (size_t at = kSignature; at + kFraming <= file.size();) {
    const size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(file.data() + at));
    const absl::string_view type = file.substr(at + 4, 4);
    if (type == "IEND") return absl::StripPrefix(exif, kExifPrefix);
    if (type == "eXIf" && exif.empty()) exif = file.substr(at + 8, length);
    at += kFraming + length;
  }
  return Invalid("it is cut off (no chunk leads to an IEND)");
}

absl::StatusOr<PictureHeader> ReadPngHeader(absl::string_view file) {
  SPOTTER_ASSIGN_OR_RETURN(const absl::string_view exif, FindPngExif(file));
  PngFile png(file);
  SPOTTER_RETURN_IF_ERROR(png.ReadHeader());
  return PictureHeader{png.size(), ExifOrientation(exif)};
}

absl::StatusOr<Pixels> DecodePng(absl::string_view file, Extent /*needed*/, cpu::Buffer& memory) {
  PngFile png(file);
  SPOTTER_RETURN_IF_ERROR(png.ReadHeader());
  return png.Decode(memory);
}

}  // namespace

const Codec kPngCodec = {"PNG", ReadPngHeader, DecodePng};

}  // namespace spotter
