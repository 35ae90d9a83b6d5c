#pragma once

#include <optional>

#include "engine/detect/detection.h"
#include "engine/detect/grid.h"
#include "engine/detect/table.h"

namespace spotter {

// How four numbers give a finished box: as its centre and size or as two corners, in pixels of the
// canvas or in fractions of it.
enum class BoxCoding { kCentrePixels, kCentreFractions, kCornerPixels, kCornerFractions };

absl::string_view ToString(BoxCoding coding);

constexpr bool GivesCorners(BoxCoding coding) {
  return coding == BoxCoding::kCornerPixels || coding == BoxCoding::kCornerFractions;
}

// Pixels for each unit of the coding.
Extent UnitOf(BoxCoding coding, Extent canvas);

Box DecodeBox(BoxCoding coding, const Row& row, Extent canvas);

// The coding under which the boxes lie around their cells, as they do whatever the picture and the
// weights. There is none for offsets that are still to be decoded.
std::optional<BoxCoding> CodingThatFollows(const Grid& grid, const Table& boxes, Extent canvas);

inline Box BoxAround(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

}  // namespace spotter
