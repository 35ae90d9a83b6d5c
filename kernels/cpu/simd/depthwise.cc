#include "kernels/cpu/simd/depthwise.h"

#include <algorithm>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/direct-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

// The description, as plain numbers that no vector store can alias.
struct Geometry {
  int64_t width;
  int64_t channels;
  int64_t pixel_pitch;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  int64_t rows;      // Of the kernel that fall inside the input.
  int64_t row_step;  // Between them, in elements.
  const void* first_row;
  const float* first_weights;
  int64_t pitch;
  const Epilogue* direct;
};

// Sums a strip whose first tap is at column `left`. kTaps neighbouring taps of a row are taken at
// once, so that each input vector is loaded once for all the outputs that use it. That needs a
// known kStride and no dilation; kTaps = 1 serves any window.
template <typename In, int kTaps, int kStride, bool kAtEdge>
HWY_INLINE void SumStrip(const Geometry g, int64_t left, float* sums, int64_t first_pixel,
                         int64_t pixels) {
  constexpr int kColumns = (kStripPixels - 1) * kStride + kTaps;
  const int64_t column_step = kTaps == 1 ? g.stride : 1;
  ForEachVector(g.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
    Floats totals[kStripPixels][1];
    SPOTTER_UNROLL
    for (auto& total : totals) total[0] = Splat(0);
    const float* weights = g.first_weights + c;
    for (int64_t row = 0; row < g.rows; ++row) {
      for (int64_t tap = 0; tap < (kTaps == 1 ? g.kernel_width : 1); ++tap) {
        Floats taps[kTaps];
        SPOTTER_UNROLL
        for (Floats& weight : taps) weight = Load(weights), weights += g.pitch;
        int64_t x = left + tap * g.dilation;
        int64_t offset = row * g.row_step + x * g.pixel_pitch + c;
        SPOTTER_UNROLL
        for (int j = 0; j < kColumns;
             ++j, x += column_step, offset += column_step * g.pixel_pitch) {
          if (kAtEdge && static_cast<uint64_t>(x) >= static_cast<uint64_t>(g.width)) continue;
          const Floats value = Load(static_cast<const In*>(g.first_row) + offset, n);
          SPOTTER_UNROLL
          for (int t = 0; t < kTaps; ++t) {
            const int pixel = (j - t) / kStride;
            if (j >= t && (j - t) % kStride == 0 && pixel < kStripPixels)
              totals[pixel][0] = hn::MulAdd(value, taps[t], totals[pixel][0]);
          }
        }
      }
    }
    if (std::is_same_v<In, Bfloat> && g.direct != nullptr)
      return FinishDirectly(
          *g.direct, totals, pixels, [&](int r) { return first_pixel + r; }, c, n);
    SPOTTER_UNROLL
    for (int pixel = 0; pixel < kStripPixels; ++pixel)
      Store(totals[pixel][0], sums + pixel * g.pitch + c);
  });
}

template <typename In, int kTaps, int kStride>
HWY_NOINLINE void SumStrips(const Geometry& g, int64_t left, int64_t first_pixel, int64_t pixels,
                            float* sums) {
  const int64_t reach = (kStripPixels - 1) * g.stride + (g.kernel_width - 1) * g.dilation;
  for (int64_t x = 0; x < pixels; x += kStripPixels, left += kStripPixels * g.stride) {
    if (left >= 0 && left + reach < g.width) {
      SumStrip<In, kTaps, kStride, false>(g, left, sums + x * g.pitch, first_pixel + x, pixels - x);
    } else {
      SumStrip<In, kTaps, kStride, true>(g, left, sums + x * g.pitch, first_pixel + x, pixels - x);
    }
  }
}

template <typename In>
void SumRun(const ConvolutionDesc& desc, const DepthwiseRun& run) {
  const Window& window = desc.window;
  const Extent kernel = desc.weights.extent();
  const int64_t row_size = desc.input.width() * desc.input.pitch();
  const auto input_row = [&](int64_t i) {
    return run.y * window.stride.height - window.pad_before.height + i * window.dilation.height;
  };
  int64_t first = 0;
  int64_t end = kernel.height;
  while (first < end && input_row(first) < 0) ++first;
  while (first < end && input_row(end - 1) >= desc.input.height()) --end;
  const Geometry g = {.width = desc.input.width(),
                      .channels = desc.input.channels(),
                      .pixel_pitch = desc.input.pitch(),
                      .kernel_width = kernel.width,
                      .stride = window.stride.width,
                      .dilation = window.dilation.width,
                      .rows = end - first,
                      .row_step = window.dilation.height * row_size,
                      .first_row = static_cast<const In*>(run.input) +
                                   (first < end ? input_row(first) * row_size : 0),
                      .first_weights = run.weights + first * kernel.width * run.pitch,
                      .pitch = run.pitch,
                      .direct = run.direct};
  auto* sum = SumStrips<In, 1, 1>;
  if (g.dilation == 1 && g.stride <= 2) {
    if (kernel.width == 3) sum = g.stride == 1 ? SumStrips<In, 3, 1> : SumStrips<In, 3, 2>;
    if (kernel.width == 5) sum = g.stride == 1 ? SumStrips<In, 5, 1> : SumStrips<In, 5, 2>;
  }
  sum(g, run.first_x * g.stride - window.pad_before.width, run.first_pixel, run.pixels, run.sums);
}

DepthwiseFn DepthwiseFor(DataType type) {
  if (type == DataType::kBF16) return SumRun<BfloatIfComputed>;
  return SumRun<float>;
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

DepthwiseFn SelectDepthwise(Isa isa, DataType input) {
  return SPOTTER_FOR_ISA(isa, DepthwiseFor)(input);
}

}  // namespace spotter::cpu::simd
#endif
