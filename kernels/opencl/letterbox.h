#pragma once

#include <utility>

#include "kernels/opencl/kernel.h"
#include "kernels/opencl/staged_picture.h"

namespace spotter::opencl {

// Converts, resizes, turns, pads and normalizes any StagedPicture that was made for its canvas.
class Letterbox {
 public:
  // The canvas is dense NHWC with 3 channels, of F32, F16 or U8.
  static absl::StatusOr<Letterbox> Create(const Device& device, Extent canvas, DataType type);

  // Queues the work. The frames of a batch may hold pictures of any sizes and formats.
  absl::Status Run(const Buffer& staged, const Buffer& canvas) const;

 private:
  Letterbox(TensorDesc canvas, Kernel kernel)
      : canvas_(std::move(canvas)), kernel_(std::move(kernel)) {}

  TensorDesc canvas_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
