#include "kernels/cpu/simd/pooling.h"

#include <algorithm>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/pooling.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

struct Taps {
  int64_t first;
  int64_t count;
};

// The part of [start, start + size) that lies in [0, limit).
Taps Clip(int64_t start, int64_t size, int64_t limit) {
  const int64_t first = std::max<int64_t>(start, 0);
  return {first, std::min(start + size, limit) - first};
}

// Combines `count` pixels, `step` elements apart, into one.
template <bool kMax, typename In, typename Out>
HWY_INLINE void Combine(const In* from, int64_t step, int64_t count, int64_t channels, float scale,
                        Out* to) {
  const auto combine = [&](auto taps) SPOTTER_LAMBDA {
    ForEachVector(channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
      Floats total = Load(from + c, n);
      for (int64_t i = 1; i < taps; ++i) {
        const Floats tap = Load(from + i * step + c, n);
        total = kMax ? MaxOrNan(total, tap) : hn::Add(total, tap);
      }
      Store(kMax ? total : hn::Mul(total, Splat(scale)), to + c, n);
    });
  };
  // For the usual windows, a loop would cost more than its body.
  if (kMax && count == 2) return combine(std::integral_constant<int64_t, 2>());
  if (kMax && count == 3) return combine(std::integral_constant<int64_t, 3>());
  combine(count);
}

// Both modes are separable, so a k x k window costs 2k steps.
template <bool kMax, typename T>
void PoolRowAs(const PoolingDesc& desc, const T* input, T* output, int64_t row, float* scratch) {
  const Window window = desc.window;
  const auto [height, width] = desc.input.extent();
  const int64_t channels = desc.input.channels();
  const int64_t pitch = desc.input.pitch();
  const int64_t top = row % desc.output.height() * window.stride.height - window.pad_before.height;
  const Taps rows = Clip(top, desc.kernel.height, height);
  input += (row / desc.output.height() * height + rows.first) * width * pitch;
  const int64_t together = pitch == channels ? width : 1;
  for (int64_t x = 0; x < width; x += together) {
    Combine<kMax>(input + x * pitch, width * pitch, rows.count, together * channels, 1,
                  scratch + x * channels);
  }
  const int64_t outputs = desc.output.width();
  const int64_t output_pitch = desc.output.pitch();
  const Extent kernel = desc.kernel;
  const bool counts_padding = desc.mode != PoolingMode::kAverage;
  for (int64_t x = 0; x < outputs; ++x) {
    const Taps columns =
        Clip(x * window.stride.width - window.pad_before.width, kernel.width, width);
    const int64_t taps = counts_padding ? kernel.height * kernel.width : rows.count * columns.count;
    Combine<kMax>(scratch + columns.first * channels, channels, columns.count, channels,
                  1 / static_cast<float>(taps), output + (row * outputs + x) * output_pitch);
  }
}

template <typename T>
void PoolRow(const PoolingDesc& desc, const void* input, void* output, int64_t row,
             float* scratch) {
  (desc.mode == PoolingMode::kMax ? PoolRowAs<true, T>
                                  : PoolRowAs<false, T>)(desc, static_cast<const T*>(input),
                                                         static_cast<T*>(output), row, scratch);
}

PoolRowFn PoolingFor(DataType type) {
  return type == DataType::kF32    ? PoolRow<float>
         : type == DataType::kBF16 ? PoolRow<Bfloat>
                                   : PoolRow<uint8_t>;
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

PoolRowFn SelectPooling(Isa isa, DataType type) { return SPOTTER_FOR_ISA(isa, PoolingFor)(type); }

}  // namespace spotter::cpu::simd
#endif
