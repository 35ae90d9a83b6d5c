// Fuzzes the path from a serialized DetectRequest to the network's input.

#include "server/core/request.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include <google/protobuf/stubs/logging.h>

#include "engine/detect/canvas.h"
#include "engine/detect/class_filter.h"
#include "engine/detect/tiles.h"
#include "tests/engine/image/file_edits.h"
#include "tests/engine/image/jpeg_files.h"
#include "tests/engine/image/pictures.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace spotter::test {
namespace {

// Larger pictures stop after their header, which keeps each run quick.
constexpr int64_t kMaxDecodedPixels = 1 << 20;

// Stands in for a model, in a form that `variant` picks.
absl::Status FillCanvases(const v1::DetectRequest& request, size_t variant) {
  const Preprocessing how = {.fit = static_cast<Fit>(variant % 4),
                             .size = variant % 3 == 0 ? Extent{8, 12} : Extent{48, 40},
                             .trim_multiple = variant % 5 == 0 ? 0 : 4};
  const std::vector<cpu::Isa> isas = cpu::SupportedIsas();
  const DetectOptions options = server::ToOptions(request.options());
  SPOTTER_RETURN_IF_ERROR(ClassFilter::For(options, 0.25f, {{"a", 0}, {"b", 1}}).status());
  SPOTTER_ASSIGN_OR_RETURN(Picture picture, server::ToPicture(request));
  // A string has spare room after its bytes, where reading would go unseen.
  auto* raw = std::get_if<RawPicture>(&picture);
  std::span<const uint8_t>& bytes = raw ? raw->data : std::get<EncodedPicture>(picture).bytes;
  const std::vector<uint8_t> tight(std::from_range, bytes);
  bytes = tight;

  PictureReader reader;
  SPOTTER_ASSIGN_OR_RETURN(const Extent size, reader.Open(picture));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Rect> windows, WindowsOf(size, how.size, options));
  if (size.height * size.width > kMaxDecodedPixels) return absl::OkStatus();
  SPOTTER_RETURN_IF_ERROR(reader.Decode(SizeNeeded(size, windows, how)));

  cpu::Context context;
  for (const Rect& window : windows) {
    const Placement placement = Place(window.size, how);
    std::vector<float> canvas(3 * placement.canvas.height * placement.canvas.width, NAN);
    // A picture that decodes must fill every canvas with grey levels.
    Must(reader.WriteCanvas(window, placement, how.normalization, isas[variant / 4 % isas.size()],
                            context, canvas.data()));
    if (!std::ranges::all_of(canvas, [](float level) { return level >= 0 && level <= 255; }))
      std::abort();
  }
  return absl::OkStatus();
}

// Changed bytes seldom make a valid picture, so this also makes new ones. It needs no seeds.
class Mutator {
 public:
  Mutator(v1::DetectRequest& request, unsigned seed) : request_(request), random_(seed) {}

  void Mutate() {
    switch (Below(10)) {
      case 0:
        return request_.set_encoded(NewFile());
      case 1:
        return NewFrame(*request_.mutable_raw());
      case 2:
        return ChangeRegion(*request_.mutable_options()->mutable_region());
      case 3:
        return ChangeTiling(*request_.mutable_options()->mutable_tiling());
      case 4:
        return request_.clear_options();
      case 5:
        return AddLabel(*request_.mutable_options());
      default:
        return request_.has_raw() ? ChangeFrame(*request_.mutable_raw())
                                  : ChangeFile(*request_.mutable_encoded());
    }
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }
  int Side() { return 1 + Below(Below(2) == 0 ? 8 : 120); }
  // Mostly small, and at times near a power of two.
  uint32_t Number() { return Below(8) == 0 ? (2U << Below(32)) - Below(3) : Below(64); }

  std::string NewFile() {
    const cv::Mat pixels = Below(4) == 0 ? Noise(Side(), Side()) : Waves(Side(), Side());
    const std::string tiff = TiffWithOrientation(Below(10));
    switch (Below(4)) {
      case 0:
        return Inserted(
            Encode(".png", Below(2) == 0 ? pixels : Converted(pixels, cv::COLOR_BGR2GRAY)),
            kPngHeaderEnd, PngChunk("eXIf" + tiff));
      case 1:
        return WebpWithExif(Encode(".webp", pixels, {cv::IMWRITE_WEBP_QUALITY, 1 + 50 * Below(3)}),
                            pixels.rows, pixels.cols, tiff);
      default:
        return JpegWithOrientation(NewJpeg(pixels), Below(10));
    }
  }

  std::string NewJpeg(const cv::Mat& pixels) {
    const bool inks = Below(8) == 0;
    return JpegOf(inks ? Converted(pixels, cv::COLOR_BGR2BGRA) : pixels,
                  [&](jpeg_compress_struct& jpeg) {
                    if (inks) {
                      jpeg.input_components = 4;
                      jpeg.in_color_space = JCS_CMYK;
                      jpeg_set_defaults(&jpeg);
                    } else if (Below(4) == 0) {
                      jpeg_set_colorspace(&jpeg, Below(2) == 0 ? JCS_GRAYSCALE : JCS_RGB);
                    }
                    // A unit holds at most ten blocks.
                    jpeg.comp_info[0].h_samp_factor = 1 + Below(inks ? 3 : 4);
                    jpeg.comp_info[0].v_samp_factor = 1 + Below(2);
                    jpeg.restart_interval = Below(2) * Below(5);
                    jpeg.arith_code = Below(8) == 0;
                    if (Below(4) == 0) jpeg_simple_progression(&jpeg);
                  });
  }

  void ChangeFile(std::string& file) {
    const size_t size = file.size();
    file.resize(size + 32);
    file.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(file.data()), size, file.size()));
    if (!file.starts_with("\x89PNG") || file.size() < kPngHeaderEnd) return;
    // Otherwise its checksum would hide every change to the header.
    file.replace(8, kPngHeaderEnd - 8, PngChunk(file.substr(12, kPngHeaderEnd - 16)));
  }

  void NewFrame(v1::RawImage& raw) {
    raw.Clear();
    raw.set_format(static_cast<v1::PixelFormat>(1 + Below(v1::PixelFormat_MAX)));
    raw.set_yuv_encoding(static_cast<v1::YuvEncoding>(Below(v1::YuvEncoding_ARRAYSIZE)));
    raw.set_width(1 + Side() / 2);
    raw.set_height(1 + Side() / 2);
    uint32_t end = 0;
    for (int planes = Below(4); planes > 0; --planes) {
      v1::Plane& plane = *raw.add_planes();
      plane.set_offset(end + Below(4));
      plane.set_stride(raw.width() * (1 + Below(4)) + Below(4));
      end = plane.offset() + plane.stride() * raw.height();
    }
    // The fewest bytes that it admits, so that reading any more is seen.
    std::string& data = *raw.mutable_data();
    size_t low = 0;
    for (size_t high = 1 << 16; low < high;) {
      data.resize((low + high) / 2);
      const absl::Status status = PictureReader().Open(Must(server::ToPicture(request_))).status();
      const bool too_few = Refused(status, "shorter") || Refused(status, "outside");
      (too_few ? low : high) = data.size() + (too_few ? 1 : 0);
    }
    data.resize(low);
    std::ranges::generate(data, [&] { return static_cast<char>(Below(256)); });
  }

  void ChangeFrame(v1::RawImage& raw) {
    if (raw.planes().empty() || Below(2) == 0)
      return Below(2) == 0 ? raw.set_width(Number()) : raw.set_height(Number());
    v1::Plane& plane = *raw.mutable_planes(Below(raw.planes_size()));
    Below(2) == 0 ? plane.set_offset(Number()) : plane.set_stride(Number());
  }

  void AddLabel(v1::DetectOptions& options) {
    const std::string label(1, "abc"[Below(3)]);
    if (Below(2) == 0) return options.add_labels(label);
    (*options.mutable_label_min_scores())[label] = static_cast<float>(Below(12)) / 10;
  }

  void ChangeRegion(v1::Region& region) {
    region.set_x(Number() / (1 + Below(8)));
    region.set_y(Number() / (1 + Below(8)));
    region.set_width(Number());
    region.set_height(Number());
  }

  void ChangeTiling(v1::Tiling& tiling) {
    if (Below(2) == 0) tiling.set_width(Number());
    if (Below(2) == 0) tiling.set_height(Number());
    if (Below(2) == 0) tiling.set_overlap(static_cast<float>(Below(60)) / 100);
  }

  v1::DetectRequest& request_;
  std::minstd_rand random_;
};

}  // namespace
}  // namespace spotter::test

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const google::protobuf::LogSilencer silencer;
  spotter::v1::DetectRequest request;
  if (seed % 4 == 0 || !request.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, max_size);
  spotter::test::Mutator(request, seed).Mutate();
  return request.SerializeToArray(data, static_cast<int>(max_size)) ? request.ByteSizeLong() : size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer silencer;
  spotter::v1::DetectRequest request;
  if (!request.ParseFromArray(data, static_cast<int>(size))) return 0;
  spotter::test::FillCanvases(request, size).IgnoreError();
  return 0;
}
