// The four-way dot product of bytes, which Highway lacks. Included once per target.
// As assembly it needs no target of its own: HasByteDot guards its use.

#if defined(SPOTTER_SIMD_BYTE_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_BYTE_DOT_INL_H
#undef SPOTTER_SIMD_BYTE_DOT_INL_H
#else
#define SPOTTER_SIMD_BYTE_DOT_INL_H
#endif

#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {

// Adds to each lane the products of its four inputs and its four signed weights.
#if HWY_TARGET == HWY_AVX3
HWY_INLINE void AddByteDot(Ints inputs, Ints weights, Ints& sum) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.raw), "v"(weights.raw));
}
#elif HWY_TARGET == HWY_AVX2
HWY_INLINE void AddByteDot(Ints inputs, Ints weights, Ints& sum) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(inputs.raw), "x"(weights.raw));
}
#elif HWY_ARCH_ARM_A64
// The inputs are the bits of a float, which the instruction broadcasts for free.
HWY_INLINE void AddByteDot(float inputs, Ints weights, Ints& sum) {
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %2.16b, %1.4b[0]"
      : "+w"(sum.raw)
      : "w"(inputs), "w"(weights.raw));
}
#endif

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
