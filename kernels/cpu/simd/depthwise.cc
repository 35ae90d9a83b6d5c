#include "kernels/cpu/simd/depthwise.h"

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

struct FloatChannels : FloatSums {
  static constexpr bool kOneWordTaps = true;

  static HWY_INLINE Floats Input(const std::byte* pixel, int v, int64_t /*columns*/) {
    return Load(reinterpret_cast<const float*>(pixel) + v * kLanes);
  }
};

// For fewer channels than the others load.
template <typename In>
struct FewChannels : FloatChannels {
  static constexpr int kMaxVectors = 1;

  static HWY_INLINE Floats Input(const std::byte* pixel, int /*v*/, int64_t columns) {
    const auto* from = reinterpret_cast<const In*>(pixel);
    return HWY_TARGET == HWY_AVX3 ? LoadMasked(from, columns) : Load(from, columns);
  }
};

#if HWY_TARGET == HWY_AVX3
// Two vectors of sums share one load, and the zeros in their weights pick its even or its odd
// channels. So no input is ever widened.
struct BfloatChannels : FloatChannels {
  static constexpr int kVectorStep = 2;

  static HWY_INLINE Floats Input(const std::byte* pixel, int v, int64_t columns) {
    return FloatChannels::Input(pixel, v / 2, columns);
  }
  static HWY_INLINE void Add(Floats a, Floats b, Sum& sum) { AddBfloatDot(a, b, sum); }
  static HWY_INLINE void Arrange(Sum* sums, int count) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    SPOTTER_UNROLL
    for (int v = 0; v < count; v += 2) {
      const __m512 even = sums[v].raw;
      sums[v].raw = _mm512_permutex2var_ps(even, low, sums[v + 1].raw);
      sums[v + 1].raw = _mm512_permutex2var_ps(even, high, sums[v + 1].raw);
    }
  }
};
#else
using BfloatChannels = FloatChannels;  // Never chosen.
#endif

GemmKernel DepthwiseFor(DataType input, int64_t channels) {
  if (input == DataType::kF32)
    return channels >= kLanes ? kKernel<FloatChannels> : kKernel<FewChannels<float>>;
  return channels >= kPairedLanes ? kKernel<BfloatChannels>
                                  : kKernel<FewChannels<BfloatIfComputed>>;
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

GemmKernel SelectDepthwise(Isa isa, DataType input, int64_t channels) {
  return SPOTTER_FOR_ISA(isa, DepthwiseFor)(input, channels);
}

}  // namespace spotter::cpu::simd
#endif
