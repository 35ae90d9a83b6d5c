#include "kernels/opencl/convolution_tile.h"

#include <algorithm>

namespace spotter::opencl {
namespace {

// clang-format off
constexpr ConvolutionTile kTiles[] = {
    {64, 4}, {128, 2}, {256, 1},                                       // These fit any device.
    {256, 8, 64, 16}, {256, 4, 64, 16}, {256, 4, 32, 16}, {256, 4, 16, 16},  // Large outputs.
    {256, 4, 32, 32, 2}, {256, 4, 32, 64, 4}, {256, 4, 16, 128, 16},   // Small, deep ones.
    {64, 4, 32, 16}};                                                  // For small work-groups.
// clang-format on

// As the .cl file declares it. A compiler may refuse to build a kernel that has too much.
int64_t LocalBytes(const ConvolutionTile& tile) {
  const int64_t operands = tile.pixels() * (tile.depth / 4 + 1) + tile.depth * tile.filters / 4;
  return 4 * sizeof(float) * std::max(operands, tile.slices > 1 ? tile.group_size * tile.rows : 0);
}

// Roughly the instructions that the busiest compute unit issues.
int64_t Cost(const ConvolutionDesc& desc, const ConvolutionTile& tile, int64_t compute_units) {
  constexpr int64_t kPerLoad = 8;
  constexpr int64_t kPerOutput = 20;
  const int64_t depth = ElementCount(desc.weights.shape) / desc.output.channels();
  const int64_t outputs = tile.pixels() * tile.filters;
  const int64_t per_column = outputs + kPerLoad * (tile.pixels() + tile.filters);
  return CeilDiv(tile.GroupsFor(desc.output), compute_units) *
         (RoundUp(depth, tile.depth) * per_column + kPerOutput * outputs * tile.slices);
}

}  // namespace

std::vector<ConvolutionTile> TilesFor(const DeviceInfo& device, const ConvolutionDesc& desc) {
  std::vector<ConvolutionTile> tiles;
  std::ranges::copy_if(kTiles, std::back_inserter(tiles), [&](const ConvolutionTile& tile) {
    return tile.is_direct() || (desc.groups == 1 && tile.group_size <= device.max_group_size &&
                                LocalBytes(tile) <= device.local_memory_bytes);
  });
  return tiles;
}

ConvolutionTile GuessTile(const DeviceInfo& device, const ConvolutionDesc& desc) {
  // On a CPU, local memory is only one more copy.
  if (!device.is_gpu) return kTiles[0];
  return std::ranges::min(TilesFor(device, desc), {}, [&](const ConvolutionTile& tile) {
    return tile.is_direct() ? INT64_MAX : Cost(desc, tile, device.compute_units);
  });
}

}  // namespace spotter::opencl
