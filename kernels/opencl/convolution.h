#pragma once

#include <utility>

#include "kernels/opencl/convolution_tile.h"
#include "kernels/opencl/filter.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

// F32, F16 and QASYMM8, in any groups. F32 and F16 tensors may be mixed. Sums are always F32, so a
// QASYMM8 result that is all but a tie may be the CPU's neighbour.
class Convolution {
 public:
  static absl::Status Check(const ConvolutionDesc& desc);

  // With the tile that GuessTile gives, if the device can run that.
  static absl::StatusOr<Convolution> Create(const ConvolutionDesc& desc, const Filter& filter);
  // `tile` is one of TilesFor.
  static absl::StatusOr<Convolution> Create(ConvolutionDesc desc, const Filter& filter,
                                            const ConvolutionTile& tile);
  // On a GPU this times every tile, unless a layer like it has been timed before.
  static absl::StatusOr<Convolution> Tuned(const ConvolutionDesc& desc, const Filter& filter);

  // Queues the work. `residual` may be `output`.
  absl::Status Run(const Buffer& input, const Buffer& output, const Buffer& residual = {}) const;

 private:
  Convolution(ConvolutionDesc desc, Kernel kernel)
      : desc_(std::move(desc)), kernel_(std::move(kernel)) {}

  ConvolutionDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
