#include "kernels/opencl/staged_picture.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "kernels/colour_matrix.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {
namespace {

// These two are as in cl/letterbox.cl.
struct Header {
  ColourMatrix colours;
  Float4 mean;
  Float4 scale;
  Float4 pad;
  Uint2 corner;
  Uint2 extent;
};

struct Taps {
  uint32_t first;
  uint32_t second;
  float weight;
};

using Planes = std::array<SamplePlane, 3>;

Planes PlanesOf(const LetterboxDesc& desc) {
  if (const auto* yuv = std::get_if<YuvLayout>(&desc.source)) return yuv->planes;
  const auto& pixels = std::get<PixelLayout>(desc.source);
  Planes planes;
  std::ranges::transform(desc.normalization.Order(pixels.rgb), planes.begin(), [&](int32_t offset) {
    return SamplePlane{
        offset, pixels.row_stride, pixels.pixel_stride, {pixels.reduction, pixels.reduction}};
  });
  return planes;
}

Header HeaderOf(const LetterboxDesc& desc) {
  const auto& [bgr, mean, scale, pad] = desc.normalization;
  const auto* yuv = std::get_if<YuvLayout>(&desc.source);
  return {yuv != nullptr ? MatrixFor(yuv->encoding, desc.normalization)
                         : ColourMatrix{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}},
          {mean[0], mean[1], mean[2]},
          {scale[0], scale[1], scale[2]},
          {pad, pad, pad},
          ToUint2({desc.placement.top, desc.placement.left}),
          ToUint2(desc.placement.picture)};
}

// For `outputs` that span `pixels` from `start` on. The taps count samples of that axis.
std::vector<Taps> TapsAlong(int64_t start, int64_t pixels, int64_t reduction, int64_t outputs,
                            bool reversed) {
  const int64_t lowest = start / reduction;
  const int64_t highest = (start + pixels - 1) / reduction;
  const double share = static_cast<double>(pixels) / static_cast<double>(outputs);
  std::vector<Taps> taps(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    const double centre = (start + (i + 0.5) * share) / static_cast<double>(reduction) - 0.5;
    const double position = std::clamp<double>(centre, lowest, highest);
    const auto first = static_cast<uint32_t>(position);
    const auto weight = static_cast<float>(position - first);
    taps[reversed ? outputs - 1 - i : i] = {first, weight > 0 ? first + 1 : first, weight};
  }
  return taps;
}

// The rows of planes that are interleaved, which are copied together.
struct Sheet {
  bool Holds(const SamplePlane& other) const {
    return other.row_stride == plane.row_stride &&
           other.reduction.height == plane.reduction.height &&
           std::abs(other.offset - plane.offset) <
               std::max(other.sample_stride, plane.sample_stride);
  }

  SamplePlane plane;
  // The bytes of the source's first row that are wanted.
  int64_t begin = INT64_MAX;
  int64_t end = 0;
  // With offsets into the staged picture, once that is laid out.
  std::vector<Taps> taps;
  std::vector<uint32_t> rows;  // Those that are wanted, in order.
};

// Returns where the next sheet may start.
int64_t LayOut(Sheet& sheet, int64_t start) {
  for (const Taps& taps : sheet.taps)
    sheet.rows.insert(sheet.rows.end(), {taps.first, taps.second});
  std::ranges::sort(sheet.rows);
  sheet.rows.erase(std::ranges::unique(sheet.rows).begin(), sheet.rows.end());
  const int64_t width = sheet.end - sheet.begin;
  for (Taps& taps : sheet.taps) {
    const int64_t index = std::ranges::lower_bound(sheet.rows, taps.first) - sheet.rows.begin();
    taps.second = start + (index + taps.second - taps.first) * width;
    taps.first = start + index * width;
  }
  return start + std::ssize(sheet.rows) * width;
}

}  // namespace

absl::StatusOr<StagedPicture> StagedPicture::Of(const LetterboxDesc& desc, const uint8_t* source) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"source", source}}));
  const Planes planes = PlanesOf(desc);
  const Rect crop = desc.CropOrAll();
  const Extent resized = desc.orientation.Turn(desc.placement.picture);

  std::vector<Sheet> sheets;
  std::array<size_t, 3> sheet_of{};
  for (size_t i = 0; i < planes.size(); ++i) {
    const SamplePlane& plane = planes[i];
    sheet_of[i] =
        std::ranges::find_if(sheets, [&](const Sheet& sheet) { return sheet.Holds(plane); }) -
        sheets.begin();
    if (sheet_of[i] == sheets.size()) {
      sheets.push_back({.plane = plane,
                        .taps = TapsAlong(crop.top, crop.size.height, plane.reduction.height,
                                          resized.height, desc.orientation.flip)});
    }
    const auto byte_of = [&](int64_t x) {
      return plane.offset + x / plane.reduction.width * plane.sample_stride;
    };
    Sheet& sheet = sheets[sheet_of[i]];
    sheet.begin = std::min(sheet.begin, byte_of(crop.left));
    sheet.end = std::max(sheet.end, byte_of(crop.left + crop.size.width - 1) + 1);
  }

  StagedPicture staged;
  staged.size_ = sizeof(Header) + planes.size() * (resized.height + resized.width) * sizeof(Taps);
  for (Sheet& sheet : sheets) staged.size_ = LayOut(sheet, staged.size_);
  SPOTTER_RETURN_IF_ERROR(Within("source", CheckedElementCount({staged.size_}).status()));
  staged.bytes_ = std::make_unique_for_overwrite<uint8_t[]>(staged.size_);
  uint8_t* next = staged.bytes_.get();
  const auto append = [&](const void* data, size_t bytes) {
    std::memcpy(next, data, bytes);
    next += bytes;
  };

  const Header header = HeaderOf(desc);
  append(&header, sizeof(header));
  for (size_t i = 0; i < planes.size(); ++i) {
    const SamplePlane& plane = planes[i];
    const Sheet& sheet = sheets[sheet_of[i]];
    std::vector<Taps> columns = TapsAlong(crop.left, crop.size.width, plane.reduction.width,
                                          resized.width, desc.orientation.mirror);
    for (Taps& taps : columns) {
      for (uint32_t* tap : {&taps.first, &taps.second})
        *tap = plane.offset + *tap * plane.sample_stride - sheet.begin;
    }
    // The taps of the canvas's rows come first.
    const bool turns = desc.orientation.transpose;
    for (const auto* taps : {turns ? &columns : &sheet.taps, turns ? &sheet.taps : &columns})
      append(taps->data(), taps->size() * sizeof(Taps));
  }
  for (const Sheet& sheet : sheets) {
    for (const uint32_t row : sheet.rows)
      append(source + sheet.begin + row * sheet.plane.row_stride, sheet.end - sheet.begin);
  }
  return staged;
}

}  // namespace spotter::opencl
