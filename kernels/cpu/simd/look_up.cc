#include "kernels/cpu/simd/look_up.h"

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/look_up.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

void LookUp(const uint8_t* table, uint8_t* codes, int64_t count) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < count; ++i) codes[i] = table[codes[i]];
#else
  constexpr hn::ScalableTag<uint8_t> kBytes;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(kBytes)) {
    auto index = hn::LoadU(kBytes, codes + i);
    auto found = hn::Zero(kBytes);
#if HWY_ARCH_ARM_A64
    // An index past the four registers leaves its lane alone.
    SPOTTER_UNROLL
    for (int part = 0; part < 256; part += 64, index = hn::Sub(index, hn::Set(kBytes, 64)))
      found.raw = vqtbx4q_u8(found.raw, vld1q_u8_x4(table + part), index.raw);
#else
    // The saturated sum sets the top bit of all indices but 0 to 15, and such a lane gives 0.
    SPOTTER_UNROLL
    for (int part = 0; part < 256; part += 16, index = hn::Sub(index, hn::Set(kBytes, 16))) {
      found =
          hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, table + part),
                                                hn::SaturatedAdd(index, hn::Set(kBytes, 0x70))));
    }
#endif
    hn::StoreU(found, kBytes, codes + i);
  }
#endif
}

#if HWY_TARGET == HWY_AVX3
// One instruction looks among 128 entries. As assembly it needs no target of its own.
void LookUpByPermuting(const uint8_t* table, uint8_t* codes, int64_t count) {
  const __m512i parts[] = {_mm512_loadu_si512(table), _mm512_loadu_si512(table + 64),
                           _mm512_loadu_si512(table + 128), _mm512_loadu_si512(table + 192)};
  for (int64_t i = 0; i < count; i += 64) {
    __m512i low = _mm512_loadu_si512(codes + i);
    __m512i high = low;
    const __mmask64 is_high = _mm512_movepi8_mask(low);
    asm("vpermi2b %2, %1, %0" : "+v"(low) : "v"(parts[0]), "v"(parts[1]));
    asm("vpermi2b %2, %1, %0" : "+v"(high) : "v"(parts[2]), "v"(parts[3]));
    _mm512_storeu_si512(codes + i, _mm512_mask_blend_epi8(is_high, low, high));
  }
}
#endif

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

LookUpFn SelectLookUp(Isa isa) {
#if defined(__x86_64__)
  if (HasBytePermute(isa)) return N_AVX3::LookUpByPermuting;
#endif
  return SPOTTER_FOR_ISA(isa, LookUp);
}

}  // namespace spotter::cpu::simd
#endif
