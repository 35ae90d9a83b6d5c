#include "kernels/cpu/letterbox.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/resize_plan.h"
#include "kernels/cpu/simd/letterbox.h"

namespace spotter::cpu {
namespace {

// Resized rows wait as bytes in a band that stays in the cache. A transposed band makes this many
// pixels of each row of the canvas: several whole cache lines.
constexpr int64_t kBandRows = 32;

// Where a band lies on the canvas.
struct BandPlace {
  Extent size;  // Before it is transposed.
  bool transpose;
  float* corner;
  int64_t pitch;
};

// A row of `band` holds whole pixels.
void WriteRgb(const simd::LetterboxKernels& kernels, const Normalization& how,
              StridedRows<const uint8_t> band, const BandPlace& place) {
  const auto [rows, columns] = place.size;
  if (!place.transpose) {
    for (int64_t i = 0; i < rows; ++i) {
      kernels.normalize(how, band[i], columns, place.corner + i * place.pitch);
    }
    return;
  }
  for (int64_t x = 0; x < columns; ++x) {
    // A pixel moves as one word; both ends have a byte to spare.
    uint8_t column[3 * kBandRows + 1];
    for (int64_t i = 0; i < rows; ++i) std::memcpy(column + 3 * i, band[i] + 3 * x, 4);
    kernels.normalize(how, column, rows, place.corner + x * place.pitch);
  }
}

// A row of `band` holds its Y, then its U, then its V.
void WriteYuv(const simd::LetterboxKernels& kernels, YuvEncoding encoding, const Normalization& how,
              StridedRows<const uint8_t> band, const BandPlace& place) {
  const ColourMatrix matrix = MatrixFor(encoding, how);
  const auto [rows, columns] = place.size;
  if (!place.transpose) {
    for (int64_t i = 0; i < rows; ++i) {
      kernels.convert(matrix, how, band[i], columns, columns, place.corner + i * place.pitch);
    }
    return;
  }
  for (int64_t x = 0; x < columns; ++x) {
    uint8_t column[3 * kBandRows];
    for (int64_t i = 0; i < rows; ++i) {
      for (int c = 0; c < 3; ++c) column[c * kBandRows + i] = band[i][c * columns + x];
    }
    kernels.convert(matrix, how, column, kBandRows, rows, place.corner + x * place.pitch);
  }
}

}  // namespace

absl::StatusOr<Letterbox> Letterbox::Create(const LetterboxDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return Letterbox(desc, isa);
}

Letterbox::Letterbox(const LetterboxDesc& desc, Isa isa)
    : desc_(desc), isa_(isa), resized_(desc.orientation.Turn(desc.placement.picture)) {
  std::visit([this](const auto& source) { AddParts(source); }, desc.source);
}

void Letterbox::AddPart(const SamplePlane& plane, std::vector<int32_t> channels) {
  const auto& [offset, row_stride, sample_stride, reduction] = plane;
  const auto [top, left, size] = desc_.CropOrAll();
  const int64_t output_pitch = std::ssize(channels);
  const ResizeGeometry geometry = {
      .rows = {size.height, resized_.height, reduction.height, false, top % reduction.height},
      .columns = {size.width, resized_.width, reduction.width, desc_.orientation.mirror,
                  left % reduction.width},
      .channels = std::move(channels),
      .input_pitch = sample_stride,
      .output_pitch = output_pitch};
  parts_.push_back(
      {ResizePlan::For(geometry, isa_),
       offset + top / reduction.height * row_stride + left / reduction.width * sample_stride,
       row_stride});
}

void Letterbox::AddParts(const PixelLayout& source) {
  const auto [first, second, third] = desc_.normalization.Order(source.rgb);
  AddPart({0, source.row_stride, source.pixel_stride, {source.reduction, source.reduction}},
          {first, second, third});
}

void Letterbox::AddParts(const YuvLayout& source) {
  for (const SamplePlane& plane : source.planes) AddPart(plane, {0});
}

absl::Status Letterbox::Run(Context& context, const uint8_t* source, float* canvas) const {
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"source", source}, {"canvas", canvas}}));
  const int64_t bands = CeilDiv(resized_.height, kBandRows);
  const int64_t height = desc_.placement.canvas.height;
  context.ParallelRanges(
      bands, kBandRows * 3 * resized_.width, [&](int64_t begin, int64_t end, Buffer& buffer) {
        for (int64_t band = begin; band < end; ++band) {
          WriteBand(source, band * kBandRows, std::min((band + 1) * kBandRows, resized_.height),
                    buffer, canvas);
        }
        WritePadding(height * begin / bands, height * end / bands, canvas);
      });
  return absl::OkStatus();
}

void Letterbox::WritePadding(int64_t begin, int64_t end, float* canvas) const {
  const auto pad = simd::SelectLetterbox(isa_).pad;
  const auto& [size, picture, top, left] = desc_.placement;
  for (int64_t y = begin; y < end; ++y) {
    float* row = canvas + 3 * y * size.width;
    const int64_t right = y >= top && y < top + picture.height ? left + picture.width : left;
    if (left > 0) pad(desc_.normalization, left, row);
    if (right < size.width) pad(desc_.normalization, size.width - right, row + 3 * right);
  }
}

void Letterbox::WriteBand(const uint8_t* source, int64_t begin, int64_t end, Buffer& buffer,
                          float* canvas) const {
  const auto& [layout, orientation, placement, normalization, crop] = desc_;
  const int64_t count = end - begin;
  const int64_t stride = RoundUp(3 * resized_.width + 1, Buffer::kAlignment);
  int64_t scratch_bytes = 0;
  for (const Part& part : parts_)
    scratch_bytes = std::max(scratch_bytes, part.plan->scratch_bytes());
  std::byte* scratch = buffer.Reserve(scratch_bytes + kBandRows * stride);
  const ResizePlan::Output band = {scratch + scratch_bytes, stride};
  ResizePlan::Output to = orientation.flip ? ResizePlan::Output{band[count - 1], -stride} : band;
  for (const auto& [plan, offset, row_stride] : parts_) {
    plan->Run({reinterpret_cast<const std::byte*>(source) + offset, row_stride}, begin, end, to,
              scratch);
    to.first += resized_.width;
  }

  const Extent skipped = orientation.Turn({orientation.flip ? resized_.height - end : begin, 0});
  const int64_t pitch = 3 * placement.canvas.width;
  const BandPlace place = {
      {count, resized_.width},
      orientation.transpose,
      canvas + (placement.top + skipped.height) * pitch + 3 * (placement.left + skipped.width),
      pitch};
  const simd::LetterboxKernels kernels = simd::SelectLetterbox(isa_);
  const StridedRows<const uint8_t> samples = {reinterpret_cast<const uint8_t*>(band.first), stride};
  if (const auto* yuv = std::get_if<YuvLayout>(&layout)) {
    WriteYuv(kernels, yuv->encoding, normalization, samples, place);
  } else {
    WriteRgb(kernels, normalization, samples, place);
  }
}

}  // namespace spotter::cpu
