#pragma once

// Slow, general access to single elements, for the reference kernels and their tests.

#include <cstdint>

#include "kernels/activation.h"
#include "kernels/tensor.h"

namespace spotter::reference {

// The stored number at an offset counted in elements. For a quantized type that is the code.
double Read(DataType type, const void* data, int64_t offset);
// Integer types round to nearest, ties away from zero, and saturate.
void Write(DataType type, void* data, int64_t offset, double value);

// As Read and Write, with the tensor's quantization applied.
double ReadReal(const TensorDesc& tensor, const void* data, int64_t offset);
void WriteReal(const TensorDesc& tensor, void* data, int64_t offset, double value);

// The offset of an element of a picture in NCHW or NHWC.
inline int64_t OffsetOf(const TensorDesc& picture, int64_t n, int64_t c, int64_t y, int64_t x) {
  if (picture.layout == Layout::kNhwc) {
    return ((n * picture.height() + y) * picture.width() + x) * picture.pitch() + c;
  }
  return ((n * picture.channels() + c) * picture.height() + y) * picture.width() + x;
}

// Calls visit(n, c, y, x) for each element of a picture.
template <typename Visit>
void ForEachElement(const TensorDesc& picture, const Visit& visit) {
  for (int64_t n = 0; n < picture.batch(); ++n) {
    for (int64_t c = 0; c < picture.channels(); ++c) {
      for (int64_t y = 0; y < picture.height(); ++y) {
        for (int64_t x = 0; x < picture.width(); ++x) visit(n, c, y, x);
      }
    }
  }
}

double Activate(const Activation& activation, double x);

}  // namespace spotter::reference
