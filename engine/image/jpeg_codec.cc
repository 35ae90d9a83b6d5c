#include <algorithm>
#include <csetjmp>
#include <cstdio>

#include <absl/strings/strip.h>
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "engine/image/codec.h"
#include "engine/image/exif.h"

namespace spotter {
namespace {

// Encoders write about ten. Each costs a pass over the whole picture, however few bytes it has.
constexpr int kMaxScans = 100;

// Webcams leave a few bytes between a scan's end and the next marker.
constexpr int kMaxStrayBytes = 64;

// The largest of the reductions that libjpeg-turbo has SIMD code for, or that need no transform.
int ReductionFor(Extent size, Extent needed) {
  int reduction = 8;
  while (reduction > 1 &&
         (size.height / reduction < needed.height || size.width / reduction < needed.width ||
          std::min(size.height, size.width) < reduction)) {
    reduction /= 2;
  }
  return reduction;
}

// Leaves red, green and blue in each pixel's first bytes. Inks are stored inverted, as Adobe's
// programs write them.
void CmykToRgb(uint8_t* pixels, int64_t count) {
  for (uint8_t* pixel = pixels; pixel < pixels + 4 * count; pixel += 4) {
    for (int c = 0; c < 3; ++c) pixel[c] = pixel[3] - ((255 - pixel[c]) * pixel[3] >> 8);
  }
}

class JpegFile {
 public:
  explicit JpegFile(absl::string_view file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = OnError;
    errors_.emit_message = OnMessage;
  }
  ~JpegFile() { jpeg_destroy_decompress(&jpeg_); }
  JpegFile(const JpegFile&) = delete;
  JpegFile& operator=(const JpegFile&) = delete;

  absl::Status ReadHeader() {
    return Guard([this] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(file_.data()), file_.size());
      jpeg_set_marker_processor(&jpeg_, JPEG_APP0 + 1, OnApp1);
      jpeg_read_header(&jpeg_, TRUE);
    });
  }

  Extent size() const { return {jpeg_.image_height, jpeg_.image_width}; }
  absl::string_view exif() const { return exif_; }

  absl::StatusOr<Pixels> Decode(Extent needed, cpu::Buffer& memory) {
    const int channels = jpeg_.num_components;
    if (channels != 1 && channels != 3 && channels != 4) {
      return Invalid("it has ", channels, " colour components, but must have 1, 3 or 4");
    }
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = ReductionFor(size(), needed);
    const PixelLayout layout = PackedLayout(size(), channels, jpeg_.scale_denom);
    auto* data = memory.Reserve<uint8_t>(layout.stored().height * layout.row_stride);
    SPOTTER_RETURN_IF_ERROR(Guard([&] { ReadRows(data, layout.row_stride); }));
    if (channels == 4) CmykToRgb(data, layout.stored().height * layout.stored().width);
    return Pixels{data, layout};
  }

 private:
  // libjpeg leaves by longjmp, so nothing in `calls` may need a destructor.
  template <typename Calls>
  absl::Status Guard(const Calls& calls) {
    if (setjmp(escape_) == 0) calls();
    return outcome_;
  }

  void ReadRows(uint8_t* data, int64_t stride) {
    jpeg_start_decompress(&jpeg_);
    for (int c = 0; c < jpeg_.num_components; ++c) {
      // A component gets its table with its first scan.
      if (jpeg_.comp_info[c].quant_table == nullptr) ERREXIT(&jpeg_, JERR_INPUT_EOF);
    }
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW rows[2 * DCTSIZE];
      const int count = std::min<int>(std::size(rows), jpeg_.output_height - jpeg_.output_scanline);
      for (int i = 0; i < count; ++i) rows[i] = data + (jpeg_.output_scanline + i) * stride;
      jpeg_read_scanlines(&jpeg_, rows, count);
    }
    // Zeros decode as picture, so only the end marker tells a whole frame from a padded stump.
    jpeg_finish_decompress(&jpeg_);
  }

  template <typename Jpeg>
  static JpegFile& Of(Jpeg jpeg) {
    return *static_cast<JpegFile*>(jpeg->client_data);
  }

  [[noreturn]] static void OnError(j_common_ptr jpeg) {
    const int code = jpeg->err->msg_code;
    const bool cut = code == JWRN_JPEG_EOF || code == JERR_INPUT_EOF || code == JWRN_HIT_MARKER;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    Of(jpeg).outcome_ = Invalid(cut ? "it is cut off (" : "it cannot be decoded (", message, ")");
    std::longjmp(Of(jpeg).escape_, 1);
  }

  // After most warnings libjpeg invents pixels. These are quirks of real cameras that lose none.
  static void OnMessage(j_common_ptr jpeg, int level) {
    constexpr int kHarmless[] = {JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM, JWRN_NOT_SEQUENTIAL};
    const int code = jpeg->err->msg_code;
    if (level >= 0 || std::ranges::count(kHarmless, code) != 0) return;
    if (code == JWRN_EXTRANEOUS_DATA && Of(jpeg).IsFiller(jpeg->err->msg_parm.i[0])) return;
    OnError(jpeg);
  }

  // Whether the `skipped` bytes before the marker at hand are filler. Otherwise they are the rest
  // of a scan that ended early, having decoded damage as picture.
  bool IsFiller(int skipped) const {
    // Restart markers keep a scan in step, and libjpeg counts the filler of many of them as one.
    if (jpeg_.input_scan_number == 0 || jpeg_.restart_interval != 0) return true;
    if (skipped <= kMaxStrayBytes) return true;
    // A run of zeros is padding if the scan ended where the run begins.
    const absl::string_view read = file_.substr(0, file_.size() - jpeg_.src->bytes_in_buffer);
    const int64_t zeros = read.size() - 1 - read.find_last_not_of('\0');
    return zeros >= skipped && zeros <= skipped + kMaxStrayBytes;
  }

  static void OnProgress(j_common_ptr jpeg) {
    JpegFile& file = Of(jpeg);
    if (file.jpeg_.input_scan_number <= kMaxScans) return;
    file.outcome_ = Invalid("it is past the limit of ", kMaxScans, " scans");
    std::longjmp(file.escape_, 1);
  }

  // jpeg_save_markers would copy every such segment, in time that grows as their count squared.
  static boolean OnApp1(j_decompress_ptr jpeg) {
    const uint8_t* next = jpeg->src->next_input_byte;
    const size_t left = jpeg->src->bytes_in_buffer;
    const size_t length = left < 2 ? 2 : std::max(next[0] << 8 | next[1], 2);
    if (length > left) ERREXIT(jpeg, JERR_INPUT_EOF);
    absl::string_view segment(reinterpret_cast<const char*>(next) + 2, length - 2);
    if (Of(jpeg).exif_.empty() && absl::ConsumePrefix(&segment, kExifPrefix)) {
      Of(jpeg).exif_ = segment;
    }
    jpeg->src->skip_input_data(jpeg, length);
    return TRUE;
  }

  absl::string_view file_;
  absl::string_view exif_;
  absl::Status outcome_;
  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = OnProgress};
  std::jmp_buf escape_ = {};
};

absl::StatusOr<PictureHeader> ReadHeader(absl::string_view file) {
  JpegFile jpeg(file);
  SPOTTER_RETURN_IF_ERROR(jpeg.ReadHeader());
  return PictureHeader{jpeg.size(), ExifOrientation(jpeg.exif())};
}

absl::StatusOr<Pixels> Decode(absl::string_view file, Extent needed, cpu::Buffer& memory) {
  JpegFile jpeg(file);
  SPOTTER_RETURN_IF_ERROR(jpeg.ReadHeader());
  return jpeg.Decode(needed, memory);
}

}  // namespace

const Codec kJpegCodec = {"JPEG", ReadHeader, Decode};

}  // namespace spotter
