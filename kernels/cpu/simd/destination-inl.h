// Takes sums from registers to a Destination. Included once per target.

#if defined(SPOTTER_SIMD_DESTINATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_DESTINATION_INL_H
#undef SPOTTER_SIMD_DESTINATION_INL_H
#else
#define SPOTTER_SIMD_DESTINATION_INL_H
#endif

#include <cmath>

#include "kernels/cpu/simd/destination.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {

// Calls visit(i) for i from 0 to kCount - 1, each a constant. GCC unrolls a long loop too late to
// keep the arrays that it indexes in registers.
template <int kCount, typename Visit>
HWY_INLINE void ForEachConstant(const Visit& visit) {
  if constexpr (kCount > 0) {
    ForEachConstant<kCount - 1>(visit);
    visit(std::integral_constant<int, kCount - 1>());
  }
}

// Hides where a pointer came from. The compiler would trade it for several that do not fit the
// registers.
template <typename T>
HWY_INLINE T* Opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

template <int kRows, int kVectors, typename Function>
HWY_INLINE void ApplyToAll(Floats (&sums)[kRows][kVectors], const Function& function) {
  ForEachConstant<kRows * kVectors>([&](auto i) SPOTTER_LAMBDA {
    sums[i / kVectors][i % kVectors] = function(sums[i / kVectors][i % kVectors]);
  });
}

template <int kRows, int kVectors>
HWY_INLINE void Activate(const Destination& to, Floats (&sums)[kRows][kVectors]) {
  using enum Activation::Kind;
  const Activation::Kind kind = to.activation.kind;
  if (kind == kNone) return;
  if (kind == kSilu) {
    if (kComputesOnBfloats && to.type == DataType::kBF16)
      return ApplyToAll(sums, [](Floats x) SPOTTER_LAMBDA { return RoughSilu(x); });
    return ApplyToAll(sums, [](Floats x) SPOTTER_LAMBDA { return TimesSigmoid(x, x); });
  }
  const Floats alpha = Splat(to.activation.alpha);
  if (kind == kLeakyRelu)
    return ApplyToAll(sums, [&](Floats x) SPOTTER_LAMBDA { return LeakyRelu(x, alpha); });
  const Floats beta = Splat(to.activation.beta);
  if (kind == kHardSwish) {
    return ApplyToAll(
        sums, [&](Floats x) SPOTTER_LAMBDA { return hn::Mul(x, HardSigmoid(x, alpha, beta)); });
  }
  ApplyToAll(sums, [&](Floats x) SPOTTER_LAMBDA { return AtLeast(x, alpha); });
  if (to.activation.beta != INFINITY)
    ApplyToAll(sums, [&](Floats x) SPOTTER_LAMBDA { return AtMost(x, beta); });
}

// Both stay within `count` elements on AVX-512, with no branch, and take whole vectors elsewhere.
#if HWY_TARGET == HWY_AVX3
HWY_INLINE __mmask16 MaskOf(int64_t count) { return _bzhi_u32(~0U, count); }
HWY_INLINE Floats LoadMasked(const float* from, int64_t count) {
  return Floats{_mm512_maskz_loadu_ps(MaskOf(count), from)};
}
HWY_INLINE Floats LoadMasked(const Bfloat* from, int64_t count) {
  return FromUpperHalves(_mm256_maskz_loadu_epi16(MaskOf(count), from));
}
HWY_INLINE void StoreMasked(Floats values, float* to, int64_t count) {
  _mm512_mask_storeu_ps(to, MaskOf(count), values.raw);
}
HWY_INLINE void StoreMasked(Floats values, Bfloat* to, int64_t count) {
  _mm256_mask_storeu_epi16(to, MaskOf(count), UpperHalves(RoundToBfloat(values)));
}
// All of `first`, and `count` elements of `second` after it.
HWY_INLINE void StoreTwo(Floats first, Floats second, Bfloat* to, int64_t count) {
  alignas(64) static constexpr uint16_t kOdd[] = {1,  3,  5,  7,  9,  11, 13, 15, 17, 19, 21,
                                                  23, 25, 27, 29, 31, 33, 35, 37, 39, 41, 43,
                                                  45, 47, 49, 51, 53, 55, 57, 59, 61, 63};
  _mm512_mask_storeu_epi16(
      to, _bzhi_u32(~0U, kLanes + count),
      _mm512_permutex2var_epi16(RoundToBfloat(first).raw, _mm512_load_si512(kOdd),
                                RoundToBfloat(second).raw));
}
#else
HWY_INLINE Floats LoadMasked(const float* from, int64_t /*count*/) { return Load(from); }
HWY_INLINE void StoreMasked(Floats values, float* to, int64_t /*count*/) { Store(values, to); }
#endif

template <typename In, int kVectors>
HWY_INLINE void AddPixel(const In* from, int64_t last_lanes, Floats (&sums)[kVectors]) {
  ForEachConstant<kVectors>([&](auto v) SPOTTER_LAMBDA {
    const In* vector = from + v * kLanes;
    sums[v] = hn::Add(sums[v], v + 1 < kVectors ? Load(vector) : LoadMasked(vector, last_lanes));
  });
}

template <typename Out, int kVectors>
HWY_INLINE void StorePixel(const Floats (&values)[kVectors], Out* to, int64_t last_lanes) {
  ForEachConstant<kVectors>([&](auto v) SPOTTER_LAMBDA {
    constexpr bool kPairs = std::is_same_v<Out, Bfloat>;
    if constexpr (kPairs && v % 2 == 1) {
      StoreTwo(values[v - 1], values[v], to + (v - 1) * kLanes,
               v + 1 == kVectors ? last_lanes : kLanes);
    } else if constexpr (v + 1 == kVectors) {
      StoreMasked(values[v], to + v * kLanes, last_lanes);
    } else if constexpr (!kPairs) {
      Store(values[v], to + v * kLanes);
    }
  });
}

// Finishes sums that have their bias. sums[row] starts at `channel`, and its last vector has
// `last_lanes` more. each_pixel(start, pitch, visit) calls visit(row, address) for the rows to
// keep. Each stage is chosen once for all sums, so the code grows with the sum of the choices.
template <int kRows, int kVectors, typename EachPixel>
HWY_INLINE void Deliver(const Destination& to, Floats (&sums)[kRows][kVectors], int64_t channel,
                        int64_t last_lanes, const EachPixel& each_pixel) {
  const auto as_stored = [&](const auto& use) SPOTTER_LAMBDA {
    if (kComputesOnBfloats && to.type == DataType::kBF16) return use(BfloatIfComputed());
    use(float());
  };
  const auto add_residual = [&]<typename Out>(Out /*type*/) SPOTTER_LAMBDA {
    each_pixel(to.residual + channel * sizeof(Out), to.residual_pitch,
               [&](auto row, const std::byte* address) SPOTTER_LAMBDA {
                 AddPixel(reinterpret_cast<const Out*>(address), last_lanes, sums[row]);
               });
  };
  if (to.residual_order == Residual::kBeforeActivation) as_stored(add_residual);
  Activate(to, sums);
  as_stored([&]<typename Out>(Out type) SPOTTER_LAMBDA {
    if (to.residual_order == Residual::kAfterActivation) add_residual(type);
    each_pixel(to.output + channel * sizeof(Out), to.pitch,
               [&](auto row, std::byte* address) SPOTTER_LAMBDA {
                 StorePixel(sums[row], reinterpret_cast<Out*>(address), last_lanes);
               });
  });
}

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
