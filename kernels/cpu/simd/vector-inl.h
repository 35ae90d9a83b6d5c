// Float vectors, and their loads and stores for each storage type. Included once per target.
// On the x86 baseline a vector has one lane.

#if defined(SPOTTER_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_VECTOR_INL_H
#undef SPOTTER_SIMD_VECTOR_INL_H
#else
#define SPOTTER_SIMD_VECTOR_INL_H
#endif

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <hwy/highway.h>

#include "kernels/half.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;

inline constexpr FloatTag kFloats;
inline constexpr IntTag kInts;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// Elsewhere Highway's conversions truncate and lose infinities, so Half does them.
inline constexpr bool kConvertsHalves =
    HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64;

// Only this target multiplies BF16. Compiling every loop for it on the others would gain nothing.
inline constexpr bool kComputesOnBfloats = HWY_TARGET == HWY_AVX3;
using BfloatIfComputed = std::conditional_t<kComputesOnBfloats, Bfloat, float>;

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }

HWY_INLINE Floats Load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void Store(Floats values, float* to) { hn::StoreU(values, kFloats, to); }

HWY_INLINE Floats Load(const Half* from) {
  if constexpr (kConvertsHalves) {
    const hn::Rebind<hwy::float16_t, FloatTag> halves;
    return hn::PromoteTo(kFloats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
  } else {
    float lanes[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) lanes[i] = static_cast<float>(from[i]);
    return Load(lanes);
  }
}

HWY_INLINE void Store(Floats values, Half* to) {
  if constexpr (kConvertsHalves) {
    const hn::Rebind<hwy::float16_t, FloatTag> halves;
    hn::StoreU(hn::DemoteTo(halves, values), halves, reinterpret_cast<hwy::float16_t*>(to));
  } else {
    float lanes[kLanes];
    Store(values, lanes);
    for (int64_t i = 0; i < kLanes; ++i) to[i] = Half(lanes[i]);
  }
}

#if HWY_TARGET == HWY_AVX3
// One shuffle, where widening and shifting would be two.
HWY_INLINE Floats FromUpperHalves(__m256i halves) {
  const __m512i places = _mm512_maskz_slli_epi32(
      0xffff, _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), 16);
  return hn::BitCast(kFloats, Ints{_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, places,
                                                                  _mm512_castsi256_si512(halves))});
}
#endif

HWY_INLINE Floats Load(const Bfloat* from) {
#if HWY_TARGET == HWY_AVX3
  return FromUpperHalves(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#else
  const hn::Rebind<uint16_t, FloatTag> halves;
  const Ints bits =
      hn::PromoteTo(kInts, hn::LoadU(halves, reinterpret_cast<const uint16_t*>(from)));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
#endif
}

// With its Bfloat in the upper half of each lane.
HWY_INLINE Ints RoundToBfloat(Floats values) {
  return hn::Add(hn::BitCast(kInts, values), hn::Set(kInts, Bfloat::kHalfStep));
}

#if HWY_TARGET == HWY_AVX3
// The upper halves of the lanes, side by side.
HWY_INLINE __m256i UpperHalves(Ints lanes) {
  const __m512i odd = _mm512_castsi256_si512(
      _mm256_setr_epi16(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31));
  return _mm512_castsi512_si256(_mm512_permutexvar_epi16(odd, lanes.raw));
}
#endif

HWY_INLINE void Store(Floats values, Bfloat* to) {
#if HWY_TARGET == HWY_AVX3
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), UpperHalves(RoundToBfloat(values)));
#else
  const hn::Rebind<int16_t, FloatTag> halves;
  hn::StoreU(hn::DemoteTo(halves, hn::ShiftRight<16>(RoundToBfloat(values))), halves,
             reinterpret_cast<int16_t*>(to));
#endif
}

template <typename Code, typename = std::enable_if_t<std::is_unsigned_v<Code>>>
HWY_INLINE Floats Load(const Code* from) {
  const hn::Rebind<Code, FloatTag> codes;
  return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(codes, from)));
}

// To nearest, ties to even, for values well inside an int32. On x86 it spares NearestInt's checks.
HWY_INLINE Ints RoundSmall(Floats values) {
#if HWY_TARGET == HWY_AVX3
  return Ints{_mm512_maskz_cvtps_epi32(0xffff, values.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvtps_epi32(values.raw)};
#else
  return hn::NearestInt(values);
#endif
}

// Saturates.
template <typename Code>
HWY_INLINE void Store(Ints values, Code* to) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(Code) == 1)
    return _mm512_mask_cvtusepi32_storeu_epi8(to, 0xffff, hn::Max(values, hn::Zero(kInts)).raw);
#endif
  // Highway 1.0.3 on x86 drops bit 15 on the way down to a byte, where it should saturate.
  if constexpr (sizeof(Code) == 1) values = hn::Min(values, hn::Set(kInts, UINT8_MAX));
  const hn::Rebind<Code, FloatTag> codes;
  hn::StoreU(hn::DemoteTo(codes, values), codes, to);
}

// Likewise. Narrowing four vectors together crosses their blocks once instead of four times.
HWY_INLINE void StoreFour(const Ints (&values)[4], uint8_t* to) {
#if HWY_TARGET == HWY_AVX3
  const __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32(values[0].raw, values[1].raw),
                                            _mm512_packs_epi32(values[2].raw, values[3].raw));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_storeu_si512(to, _mm512_maskz_permutexvar_epi32(0xffff, order, bytes));
#elif HWY_TARGET == HWY_AVX2
  const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(values[0].raw, values[1].raw),
                                            _mm256_packs_epi32(values[2].raw, values[3].raw));
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(bytes, order));
#else
  for (int v = 0; v < 4; ++v) Store(values[v], to + v * kLanes);
#endif
}

// Rounds to nearest, ties to even, and saturates.
template <typename Code, typename = std::enable_if_t<std::is_unsigned_v<Code>>>
HWY_INLINE void Store(Floats values, Code* to) {
  Store(hn::NearestInt(values), to);
}

// Copies fewer than 2 * kChunk elements in fixed pieces. A call to memcpy would make the caller
// spill every vector register.
template <int64_t kChunk, typename T>
HWY_INLINE void CopyFew(const T* from, T* to, int64_t count) {
  if constexpr (kChunk > 0) {
    const int64_t done = count & kChunk;
    if (done != 0) std::memcpy(to, from, kChunk * sizeof(T));
    CopyFew<kChunk / 2>(from + done, to + done, count);
  }
}

#if HWY_TARGET != HWY_SCALAR
// Loads fewer floats than the tag has lanes, in fixed pieces that are joined in registers. A wide
// load after narrow stores would stall.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadFew(Tag tag, const float* from, int64_t count) {
  if constexpr (hn::MaxLanes(Tag()) == 1) {
    return hn::Zero(tag);
  } else {
    constexpr hn::Half<Tag> kHalf;
    const int64_t first = count & hn::MaxLanes(kHalf);
    const auto rest = LoadFew(kHalf, from + first, count);
    return first != 0 ? hn::Combine(tag, rest, hn::LoadU(kHalf, from))
                      : hn::ZeroExtendVector(tag, rest);
  }
}
#endif

// Loads min(count, kLanes) elements and touches no others. The other lanes are zero.
template <typename T>
HWY_INLINE Floats Load(const T* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return Load(from);
#if HWY_TARGET == HWY_AVX3
  if constexpr (std::is_same_v<T, Bfloat>) {
    return FromUpperHalves(_mm256_maskz_loadu_epi16(hn::FirstN(kFloats, count).raw, from));
  }
#elif HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) return LoadFew(kFloats, from, count);
#endif
  if constexpr (std::is_same_v<T, float> && !HWY_MEM_OPS_MIGHT_FAULT) {
    return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
  } else {
    T lanes[kLanes] = {};
    CopyFew<kLanes / 2>(from, lanes, count);
    return Load(lanes);
  }
}

// Stores min(count, kLanes) elements and touches no others.
template <typename Vector, typename T>
HWY_INLINE void Store(Vector values, T* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return Store(values, to);
#if HWY_TARGET == HWY_AVX3
  if constexpr (std::is_same_v<T, Bfloat>) {
    return _mm256_mask_storeu_epi16(to, hn::FirstN(kFloats, count).raw,
                                    UpperHalves(RoundToBfloat(values)));
  }
#endif
  if constexpr (std::is_same_v<T, float> && !HWY_MEM_OPS_MIGHT_FAULT) {
    hn::BlendedStore(values, hn::FirstN(kFloats, count), kFloats, to);
  } else {
    T lanes[kLanes];
    Store(values, lanes);
    CopyFew<kLanes / 2>(lanes, to, count);
  }
}

// Calls body(i, n) for i = 0, kLanes, ... below `count`, where n elements remain for that vector.
// n is a constant in all but the last call, so the partial loads and stores above cost nothing.
template <typename Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, kLanes);
  if (i < count) body(i, count - i);
}

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
