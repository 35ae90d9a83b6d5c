#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/resize_filter.h"

namespace spotter::cpu {

// The resizing of one picture with interleaved channels. Pitches and offsets are in elements.
struct ResizeGeometry {
  ResizeMode mode = ResizeMode::kLinear;
  DataType type = DataType::kU8;
  ResizeAxis rows;  // Not reversed: a negative stride does that.
  ResizeAxis columns;
  // The offset in an input pixel of each output channel. They must be 0, 1, 2... in nearest mode,
  // if there are more than four, or if the output has gaps.
  std::vector<int32_t> channels;
  int64_t input_pitch = 1;
  int64_t output_pitch = 1;
};

template <typename Byte>
struct StridedRows {
  Byte* first;
  int64_t stride;  // In bytes.

  Byte* operator[](int64_t row) const { return first + row * stride; }
  StridedRows From(int64_t row) const { return {(*this)[row], stride}; }
};

// Makes any band of a resized picture's rows: the part that Resize and Letterbox share.
class ResizePlan {
 public:
  using Input = StridedRows<const std::byte>;
  using Output = StridedRows<std::byte>;

  // Chooses the fastest method. The geometry and `isa` must be valid.
  static std::shared_ptr<const ResizePlan> For(const ResizeGeometry& geometry, Isa isa);
  virtual ~ResizePlan() = default;

  // A multiple of Buffer::kAlignment.
  virtual int64_t scratch_bytes() const = 0;

  // Makes rows [begin, end), the first of them at output[0]. `scratch` is aligned as a Buffer is.
  virtual void Run(Input input, int64_t begin, int64_t end, Output output,
                   std::byte* scratch) const = 0;
};

}  // namespace spotter::cpu
