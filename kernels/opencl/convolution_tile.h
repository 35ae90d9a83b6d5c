#pragma once

#include <vector>

#include "kernels/convolution.h"
#include "kernels/opencl/device.h"

namespace spotter::opencl {

// How a convolution is shared among work-items. Each makes four filters of `rows` pixels.
struct ConvolutionTile {
  int64_t group_size;
  int64_t rows;
  // These are for cl/convolution_tiled.cl. With no depth, it is cl/convolution_direct.cl.
  int64_t filters = 0;
  int64_t depth = 0;
  int64_t slices = 1;

  bool is_direct() const { return depth == 0; }
  // Of a work-group that is not direct.
  int64_t pixels() const { return group_size / slices / (filters / 4) * rows; }
  int64_t GroupsFor(const TensorDesc& output) const {
    return CeilDiv(output.pixels(), pixels()) * CeilDiv(output.channels(), filters);
  }

  bool operator==(const ConvolutionTile&) const = default;
};

// The tiles that suit a valid `desc` and are within the device's limits, always in one order.
std::vector<ConvolutionTile> TilesFor(const DeviceInfo& device, const ConvolutionDesc& desc);

// The one of those that is likely to be the fastest.
ConvolutionTile GuessTile(const DeviceInfo& device, const ConvolutionDesc& desc);

}  // namespace spotter::opencl
