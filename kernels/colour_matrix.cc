#include "kernels/colour_matrix.h"

namespace spotter {

ColourMatrix MatrixFor(YuvEncoding encoding, const Normalization& normalization) {
  using enum YuvEncoding;
  const bool bt709 = encoding == kBt709Limited || encoding == kBt709Full;
  const bool full = encoding == kBt601Full || encoding == kBt709Full;
  // The shares of red and blue in the luma.
  const float red = bt709 ? 0.2126f : 0.299f;
  const float blue = bt709 ? 0.0722f : 0.114f;
  const float green = 1 - red - blue;

  const float y = full ? 1 : 255.0f / 219;
  const float chroma_gain = full ? 2 : 2 * 255.0f / 224;
  const float u = chroma_gain * (1 - blue);
  const float v = chroma_gain * (1 - red);
  ColourMatrix rgb = {{{y, 0, v}, {y, -u * blue / green, -v * red / green}, {y, u, 0}}};
  for (ColourWeights& weights : rgb) {
    weights.bias = (full ? 0 : -16 * y) - 128 * (weights.u + weights.v);
  }
  return normalization.Order(rgb);
}

}  // namespace spotter
