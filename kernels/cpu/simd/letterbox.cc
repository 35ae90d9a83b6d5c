#include "kernels/cpu/simd/letterbox.h"

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/letterbox.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

// Three vectors hold kLanes whole pixels. This is vector `v` of those, with a value per channel.
HWY_INLINE Floats Repeated(const std::array<float, 3>& channels, int v) {
  float lanes[kLanes];
  for (int64_t i = 0; i < kLanes; ++i) lanes[i] = channels[(v * kLanes + i) % 3];
  return Load(lanes);
}

// values(i, n) gives the n values from element i on.
template <typename Values>
HWY_INLINE void WritePixels(const Normalization& how, int64_t pixels, float* to,
                            const Values& values) {
  const Floats mean[] = {Repeated(how.mean, 0), Repeated(how.mean, 1), Repeated(how.mean, 2)};
  const Floats scale[] = {Repeated(how.scale, 0), Repeated(how.scale, 1), Repeated(how.scale, 2)};
  ForEachVector(pixels, [&](int64_t pixel, int64_t count) SPOTTER_LAMBDA {
    for (int v = 0; v < 3 && v * kLanes < 3 * count; ++v) {
      const int64_t i = 3 * pixel + v * kLanes;
      const int64_t n = 3 * count - v * kLanes;
      Store(hn::Mul(hn::Sub(values(i, n), mean[v]), scale[v]), to + i, n);
    }
  });
}

void Normalize(const Normalization& how, const uint8_t* from, int64_t pixels, float* to) {
  WritePixels(how, pixels, to,
              [from](int64_t i, int64_t n) SPOTTER_LAMBDA { return Load(from + i, n); });
}

void Convert(const ColourMatrix& matrix, const Normalization& how, const uint8_t* from,
             int64_t plane_stride, int64_t pixels, float* to) {
  // Copies, which no store can alias.
  const ColourMatrix weights = matrix;
  const std::array<float, 3> mean = how.mean;
  const std::array<float, 3> scale = how.scale;
  ForEachVector(pixels, [&](int64_t i, int64_t count) SPOTTER_LAMBDA {
    const Floats y = Load(from + i, count);
    const Floats u = Load(from + plane_stride + i, count);
    const Floats v = Load(from + 2 * plane_stride + i, count);
    const auto channel = [&](int c) SPOTTER_LAMBDA {
      Floats level = hn::MulAdd(y, Splat(weights[c].y), Splat(weights[c].bias));
      level = hn::MulAdd(u, Splat(weights[c].u), hn::MulAdd(v, Splat(weights[c].v), level));
      level = hn::Round(hn::Min(hn::Max(level, Splat(0)), Splat(UINT8_MAX)));
      return hn::Mul(hn::Sub(level, Splat(mean[c])), Splat(scale[c]));
    };
    float last[3 * kLanes];
    hn::StoreInterleaved3(channel(0), channel(1), channel(2), kFloats,
                          count == kLanes ? to + 3 * i : last);
    if (count < kLanes) CopyFew<2 * kLanes>(last, to + 3 * i, 3 * count);
  });
}

void Pad(const Normalization& how, int64_t pixels, float* to) {
  WritePixels(how, pixels, to,
              [pad = how.pad](int64_t /*i*/, int64_t /*n*/) SPOTTER_LAMBDA { return Splat(pad); });
}

constexpr LetterboxKernels kKernels = {Normalize, Convert, Pad};

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

LetterboxKernels SelectLetterbox(Isa isa) { return SPOTTER_FOR_ISA(isa, kKernels); }

}  // namespace spotter::cpu::simd
#endif
