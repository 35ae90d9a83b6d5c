#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <optional>

#include <absl/strings/strip.h>
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
#include <jpegint.h>
// clang-format on

#include "engine/image/codec.h"
#include "engine/image/exif.h"
#include "engine/image/jpeg_scan.h"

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

// The side of the square of samples that each of a component's blocks is decoded to.
int BlockSide(const jpeg_component_info& component) {
#if JPEG_LIB_VERSION >= 70
  return component.DCT_v_scaled_size;
#else
  return component.DCT_scaled_size;
#endif
}

// Whether the components are Y, U and V, each with a sample for a whole number of pixels.
bool HasYuvPlanes(const jpeg_decompress_struct& jpeg) {
  return jpeg.jpeg_color_space == JCS_YCbCr &&
         std::all_of(jpeg.comp_info, jpeg.comp_info + 3, [&](const jpeg_component_info& component) {
           return jpeg.max_h_samp_factor % component.h_samp_factor == 0 &&
                  jpeg.max_v_samp_factor % component.v_samp_factor == 0;
         });
}

// A file that ends between two scans would decode as a coarser picture, or one with no colour.
bool HasAllScans(const jpeg_decompress_struct& jpeg) {
  for (int c = 0; c < jpeg.num_components; ++c) {
    // A component gets its table with its first scan.
    if (jpeg.comp_info[c].quant_table == nullptr) return false;
    // These count each coefficient's bits that are still to come.
    if (jpeg.progressive_mode && std::ranges::count(jpeg.coef_bits[c], 0) != DCTSIZE2) return false;
  }
  return true;
}

// Who decodes the Huffman codes of the files that JpegScan suits.
enum class Huffman { kLibrary, kJpegScan };

class JpegFile {
 public:
  explicit JpegFile(absl::string_view file, Huffman huffman = Huffman::kLibrary)
      : file_(file), huffman_(huffman) {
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
  bool used_jpeg_scan() const { return scan_.has_value(); }

  absl::StatusOr<Pixels> Decode(Extent needed, cpu::Buffer& memory) {
    const int channels = jpeg_.num_components;
    if (channels != 1 && channels != 3 && channels != 4) {
      return Invalid("it has ", channels, " colour components, but must have 1, 3 or 4");
    }
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = ReductionFor(size(), needed);
    const bool shrinks = needed.height < size().height && needed.width < size().width;
    if (needed == size()) huffman_ = Huffman::kLibrary;
    return shrinks && HasYuvPlanes(jpeg_) ? DecodePlanes(memory) : DecodeRows(memory);
  }

 private:
  // libjpeg leaves by longjmp, so nothing in `calls` may need a destructor.
  template <typename Calls>
  absl::Status Guard(const Calls& calls) {
    if (setjmp(escape_) == 0) calls();
    return outcome_;
  }

  // Calls `read_some` until it has read the whole picture.
  template <typename Read>
  absl::Status Decompress(const Read& read_some) {
    return Guard([&] {
      jpeg_start_decompress(&jpeg_);
      if (!HasAllScans(jpeg_)) ERREXIT(&jpeg_, JERR_INPUT_EOF);
      if (huffman_ == Huffman::kJpegScan && JpegScan::Suits(jpeg_)) BeginScan();
      while (jpeg_.output_scanline < jpeg_.output_height) read_some();
      if (scan_) EndScan();
      // Zeros decode as picture, so only the end marker tells a whole frame from a padded stump.
      jpeg_finish_decompress(&jpeg_);
    });
  }

  void BeginScan() {
    scan_.emplace(jpeg_, file_.substr(file_.size() - jpeg_.src->bytes_in_buffer));
    jpeg_.entropy->decode_mcu = [](j_decompress_ptr jpeg, JBLOCKROW* blocks) -> boolean {
      if (!Of(jpeg).scan_->ReadUnit(blocks)) ERREXIT(jpeg, JWRN_HUFF_BAD_CODE);
      return TRUE;
    };
  }

  void EndScan() {
    if (!scan_->Finish(kMaxStrayBytes)) ERREXIT(&jpeg_, JWRN_HUFF_BAD_CODE);
    jpeg_.src->skip_input_data(&jpeg_, jpeg_.src->bytes_in_buffer - scan_->rest().size());
  }

  absl::StatusOr<Pixels> DecodeRows(cpu::Buffer& memory) {
    const int channels = jpeg_.num_components;
    const PixelLayout layout = PackedLayout(size(), channels, jpeg_.scale_denom);
    auto* data = memory.Reserve<uint8_t>(layout.stored().height * layout.row_stride);
    SPOTTER_RETURN_IF_ERROR(Decompress([&] {
      JSAMPROW rows[2 * DCTSIZE];
      const int64_t first = jpeg_.output_scanline;
      const int count = std::min<int>(std::size(rows), jpeg_.output_height - first);
      for (int i = 0; i < count; ++i) rows[i] = data + (first + i) * layout.row_stride;
      jpeg_read_scanlines(&jpeg_, rows, count);
    }));
    if (channels == 4) CmykToRgb(data, layout.stored().height * layout.stored().width);
    return Pixels{data, layout};
  }

  // Leaves upsampling and colour conversion to the letterbox, which does them for fewer pixels.
  absl::StatusOr<Pixels> DecodePlanes(cpu::Buffer& memory) {
    jpeg_.raw_data_out = TRUE;
    SPOTTER_RETURN_IF_ERROR(Guard([this] { jpeg_calc_output_dimensions(&jpeg_); }));
    YuvLayout layout = {.size = size(), .encoding = YuvEncoding::kBt601Full};
    int64_t rows_at_once[3];
    int64_t bytes = 0;
    for (int c = 0; c < 3; ++c) {
      const jpeg_component_info& component = jpeg_.comp_info[c];
      const int64_t side = BlockSide(component);
      rows_at_once[c] = side * component.v_samp_factor;
      layout.planes[c] = {
          .offset = bytes,
          .row_stride = side * component.width_in_blocks,
          .reduction = {DCTSIZE / side * jpeg_.max_v_samp_factor / component.v_samp_factor,
                        DCTSIZE / side * jpeg_.max_h_samp_factor / component.h_samp_factor}};
      bytes += jpeg_.total_iMCU_rows * rows_at_once[c] * layout.planes[c].row_stride;
    }
    auto* data = memory.Reserve<uint8_t>(bytes);
    SPOTTER_RETURN_IF_ERROR(Decompress([&] {
      JSAMPROW rows[3][MAX_SAMP_FACTOR * DCTSIZE];
      for (int c = 0; c < 3; ++c) {
        const SamplePlane& plane = layout.planes[c];
        const int64_t first = jpeg_.output_iMCU_row * rows_at_once[c];
        for (int64_t i = 0; i < rows_at_once[c]; ++i) {
          rows[c][i] = data + plane.offset + (first + i) * plane.row_stride;
        }
      }
      JSAMPARRAY planes[] = {rows[0], rows[1], rows[2]};
      jpeg_read_raw_data(&jpeg_, planes, std::size(rows[0]));
    }));
    return Pixels{data, layout};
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
  Huffman huffman_;
  std::optional<JpegScan> scan_;
  absl::string_view exif_;
  absl::Status outcome_;
  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = OnProgress};
  std::jmp_buf escape_ = {};
};

absl::StatusOr<PictureHeader> ReadJpegHeader(absl::string_view file) {
  JpegFile jpeg(file);
  SPOTTER_RETURN_IF_ERROR(jpeg.ReadHeader());
  return PictureHeader{jpeg.size(), ExifOrientation(jpeg.exif())};
}

absl::StatusOr<Pixels> DecodeJpeg(absl::string_view file, Extent needed, cpu::Buffer& memory) {
  JpegFile quick(file, Huffman::kJpegScan);
  SPOTTER_RETURN_IF_ERROR(quick.ReadHeader());
  absl::StatusOr<Pixels> pixels = quick.Decode(needed, memory);
  if (pixels.ok() || !quick.used_jpeg_scan()) return pixels;
  // Only the library tells a camera's quirk from damage, and names the damage.
  JpegFile careful(file);
  SPOTTER_RETURN_IF_ERROR(careful.ReadHeader());
  return careful.Decode(needed, memory);
}

}  // namespace

const Codec kJpegCodec = {"JPEG", ReadJpegHeader, DecodeJpeg};

}  // namespace spotter
