#pragma once

#include <utility>
#include <vector>

#include "kernels/convolution.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

// One work-group's share of the matrix product: see cl/convolution.cl.
struct ConvolutionTile {
  int64_t pixels;
  int64_t filters;
  int64_t depth;
  int64_t slices;

  int64_t group_size() const { return pixels / 4 * (filters / 4) * slices; }
  bool operator==(const ConvolutionTile&) const = default;
};

// The tiles within the device's limits, from the likely fastest for a valid `desc` to the slowest.
std::vector<ConvolutionTile> RankTiles(const DeviceInfo& device, const ConvolutionDesc& desc);

// F32 or F16, with one group.
class Convolution {
 public:
  // Takes the first of RankTiles that the device can run.
  static absl::StatusOr<Convolution> Create(const Device& device, const ConvolutionDesc& desc);
  // `tile` is one of RankTiles.
  static absl::StatusOr<Convolution> Create(const Device& device, ConvolutionDesc desc,
                                            const ConvolutionTile& tile);

  // Queues the work. The weights are as described, not packed. `residual` may be `output`.
  absl::Status Run(const Buffer& input, const Buffer& weights, const Buffer& bias,
                   const Buffer& output, const Buffer& residual = {}) const;

 private:
  Convolution(ConvolutionDesc desc, Kernel kernel)
      : desc_(std::move(desc)), kernel_(std::move(kernel)) {}

  ConvolutionDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
