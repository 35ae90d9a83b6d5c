#pragma once

#include <array>

#include "kernels/tensor.h"

namespace spotter {

// Moves and stretches each box by one (dx, dy, dw, dh) per class. For x, and likewise for y:
//   w = (x2 - x1) / scale + 1            centre = x1 / scale + w / 2 + w * dx / weights[0]
//   size = w * exp(min(dw / weights[2], max_log_growth))
// The corners are centre -+ size / 2, clamped to the image's last pixel.
struct BoxTransformDesc {
  TensorDesc boxes;   // [B, 4] as (x1, y1, x2, y2). F32, F16, or QASYMM16 in eighths of a pixel.
  TensorDesc deltas;  // [B, 4K]. The boxes' type, or QASYMM8 with QASYMM16 boxes.
  TensorDesc output;  // Optional: the deltas' shape and the boxes' type.
  float image_width = 0;
  float image_height = 0;
  float scale = 1;
  // Multiplies the result by `scale` again.
  bool apply_scale = false;
  std::array<float, 4> weights = {1, 1, 1, 1};
  // Takes 1 from x2 and y2 before they are clamped.
  bool correct_transform_coords = false;
  // bbox_xform_clip: ln(1000 / 16).
  float max_log_growth = 4.1351666f;

  int64_t box_count() const { return ElementCount(boxes.shape) / 4; }
  int64_t class_count() const { return deltas.shape.back() / 4; }
  // The largest coordinates, before apply_scale.
  float last_x() const;
  float last_y() const;
};

absl::Status Validate(const BoxTransformDesc& desc);

}  // namespace spotter
