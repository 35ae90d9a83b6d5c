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

}  // namespace

absl::StatusOr<Letterbox> Letterbox::Create(const LetterboxDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return Letterbox(desc, isa);
}

Letterbox::Letterbox(const LetterboxDesc& desc, Isa isa)
    : desc_(desc), isa_(isa), resized_(desc.orientation.Turn(desc.placement.picture)) {
  const PixelLayout& source = desc.source;
  const auto [first, second, third] = desc.channels();
  plan_ = ResizePlan::For(
      {.rows = {source.size.height, resized_.height, source.reduction},
       .columns = {source.size.width, resized_.width, source.reduction, desc.orientation.mirror},
       .channels = {first, second, third},
       .input_pitch = source.pixel_stride,
       .output_pitch = 3},
      isa);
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
  const auto& [layout, orientation, placement, normalization] = desc_;
  const int64_t count = end - begin;
  const int64_t stride = RoundUp(3 * resized_.width + 1, Buffer::kAlignment);
  std::byte* scratch = buffer.Reserve(plan_->scratch_bytes() + kBandRows * stride);
  const ResizePlan::Output band = {scratch + plan_->scratch_bytes(), stride};
  plan_->Run({reinterpret_cast<const std::byte*>(source), layout.row_stride}, begin, end,
             orientation.flip ? ResizePlan::Output{band[count - 1], -stride} : band, scratch);

  const auto normalize = simd::SelectLetterbox(isa_).normalize;
  const int64_t first = orientation.flip ? resized_.height - end : begin;
  const int64_t pitch = 3 * placement.canvas.width;
  float* corner = canvas + placement.top * pitch + 3 * placement.left;
  if (!orientation.transpose) {
    for (int64_t i = 0; i < count; ++i) {
      normalize(normalization, reinterpret_cast<const uint8_t*>(band[i]), resized_.width,
                corner + (first + i) * pitch);
    }
    return;
  }
  for (int64_t x = 0; x < resized_.width; ++x) {
    // A pixel moves as one word; both ends have a byte to spare.
    uint8_t column[3 * kBandRows + 1];
    for (int64_t i = 0; i < count; ++i) std::memcpy(column + 3 * i, band[i] + 3 * x, 4);
    normalize(normalization, column, count, corner + x * pitch + 3 * first);
  }
}

}  // namespace spotter::cpu
