#include "engine/detect/tiles.h"

#include <algorithm>
#include <cmath>

#include "kernels/status.h"

namespace spotter {
namespace {

// An object's pieces are matched by the strip that two tiles share, so there must be one.
constexpr int64_t kMinTileSide = 32;
constexpr float kMinOverlap = 0.05f;
constexpr float kMaxOverlap = 0.5f;

absl::StatusOr<Rect> ClipRegion(const Rect& region, Extent picture) {
  const auto& [top, left, size] = region;
  if (size.height < 1 || size.width < 1)
    return Invalid("the region is ", size.width, "x", size.height, ", but must not be empty");
  if (top < 0 || left < 0 || top >= picture.height || left >= picture.width) {
    return Invalid("the region starts at x ", left, ", y ", top, ", outside the picture of ",
                   picture.width, "x", picture.height);
  }
  return Rect{
      top,
      left,
      {std::min(size.height, picture.height - top), std::min(size.width, picture.width - left)}};
}

// As few tiles as cover one side with at least the overlap, evenly spread.
struct TileLine {
  TileLine(int64_t length, int64_t wanted_side, float overlap)
      : side(std::min(wanted_side, length)), slack(length - side) {
    if (slack > 0) count += CeilDiv(slack, side - std::llround(overlap * static_cast<float>(side)));
  }

  int64_t start(int64_t index) const { return count == 1 ? 0 : slack * index / (count - 1); }

  int64_t side;
  int64_t slack;
  int64_t count = 1;
};

absl::Status AddTiles(Rect region, Extent input, const Tiling& tiling, std::vector<Rect>& windows) {
  for (const std::optional<int64_t>& side : {tiling.width, tiling.height}) {
    if (side && *side < kMinTileSide)
      return Invalid("a tile's side is ", *side, ", but must be ", kMinTileSide, " or more");
  }
  if (!(tiling.overlap >= kMinOverlap && tiling.overlap <= kMaxOverlap)) {
    return Invalid("the tiles' overlap is ", tiling.overlap, ", but must be from ", kMinOverlap,
                   " to ", kMaxOverlap);
  }
  const auto line = [&](int64_t length, std::optional<int64_t> side, int64_t usual) {
    return TileLine(length, side.value_or(std::max(usual, kMinTileSide)), tiling.overlap);
  };
  const TileLine rows = line(region.size.height, tiling.height, input.height);
  const TileLine columns = line(region.size.width, tiling.width, input.width);
  const int64_t count = rows.count * columns.count;
  if (count > kMaxTiles) {
    return Invalid("it takes ", count, " tiles of ", columns.side, "x", rows.side, " to cover ",
                   region.size.width, "x", region.size.height, ", past the limit of ", kMaxTiles,
                   "; ask for larger ones");
  }
  if (count == 1) return absl::OkStatus();
  for (int64_t i = 0; i < count; ++i) {
    windows.push_back({region.top + rows.start(i / columns.count),
                       region.left + columns.start(i % columns.count),
                       {rows.side, columns.side}});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Rect>> WindowsOf(Extent picture, Extent input,
                                            const DetectOptions& options) {
  SPOTTER_ASSIGN_OR_RETURN(const Rect region,
                           ClipRegion(options.region.value_or(Rect{.size = picture}), picture));
  std::vector<Rect> windows = {region};
  if (options.tiling) SPOTTER_RETURN_IF_ERROR(AddTiles(region, input, *options.tiling, windows));
  return windows;
}

}  // namespace spotter
