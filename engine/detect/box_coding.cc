#include "engine/detect/box_coding.h"

#include <cmath>

namespace spotter {
namespace {

// Summed over the grid, from each cell to the middle of box(row).
template <typename BoxOfRow>
double DistanceFromCells(const Grid& grid, Extent canvas, BoxOfRow box_of) {
  double sum = 0;
  for (int64_t row = 0, rows = grid.RowCount(canvas); row < rows; ++row) {
    const Cell cell = grid.CellAt(row, canvas);
    const Box box = box_of(row);
    sum += std::abs((box.x_min + box.x_max) / 2 - (cell.x + 0.5f) * cell.stride) +
           std::abs((box.y_min + box.y_max) / 2 - (cell.y + 0.5f) * cell.stride);
  }
  return sum;
}

}  // namespace

absl::string_view ToString(BoxCoding coding) {
  constexpr absl::string_view kWords[] = {"centres and sizes in pixels",
                                          "centres and sizes in fractions of the input",
                                          "corners in pixels", "corners in fractions of the input"};
  return kWords[static_cast<int>(coding)];
}

Extent UnitOf(BoxCoding coding, Extent canvas) {
  return coding == BoxCoding::kCentrePixels || coding == BoxCoding::kCornerPixels ? Extent{1, 1}
                                                                                  : canvas;
}

Box DecodeBox(BoxCoding coding, const Row& row, Extent canvas) {
  const Extent unit = UnitOf(coding, canvas);
  const auto x = [&](int column) { return row[column] * static_cast<float>(unit.width); };
  const auto y = [&](int column) { return row[column] * static_cast<float>(unit.height); };
  if (GivesCorners(coding)) return {x(0), y(1), x(2), y(3)};
  return BoxAround(x(0), y(1), x(2), y(3));
}

std::optional<BoxCoding> CodingThatFollows(const Grid& grid, const Table& boxes, Extent canvas) {
  // A coding must do twice as well as a box that never moves, and as any commoner coding.
  const Box whole = {0, 0, static_cast<float>(canvas.width), static_cast<float>(canvas.height)};
  double least = DistanceFromCells(grid, canvas, [&](int64_t /*row*/) { return whole; });
  std::optional<BoxCoding> best;
  for (const BoxCoding coding : {BoxCoding::kCentrePixels, BoxCoding::kCornerPixels,
                                 BoxCoding::kCentreFractions, BoxCoding::kCornerFractions}) {
    const double distance = DistanceFromCells(
        grid, canvas, [&](int64_t row) { return DecodeBox(coding, boxes[row], canvas); });
    if (distance < least / 2) {
      least = distance;
      best = coding;
    }
  }
  return best;
}

}  // namespace spotter
