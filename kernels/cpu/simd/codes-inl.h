// Real values that are stored as floats, as their upper halves, or as 8-bit codes. Included once
// per target.

#if defined(SPOTTER_SIMD_CODES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_CODES_INL_H
#undef SPOTTER_SIMD_CODES_INL_H
#else
#define SPOTTER_SIMD_CODES_INL_H
#endif

#include "kernels/cpu/simd/math-inl.h"
#include "kernels/tensor.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {

// Both read and write min(count, kLanes) values at an offset in elements.

template <typename Float>
struct StoredAs {
  using Stored = Float;

  HWY_INLINE Floats Read(const void* from, int64_t offset, int64_t count) const {
    return Load(static_cast<const Float*>(from) + offset, count);
  }
  HWY_INLINE void Write(Floats values, void* to, int64_t offset, int64_t count) const {
    Store(values, static_cast<Float*>(to) + offset, count);
  }
};

using StoredFloats = StoredAs<float>;

struct StoredCodes {
  using Stored = uint8_t;

  HWY_INLINE Floats Read(const void* from, int64_t offset, int64_t count) const {
    const Floats codes = Load(static_cast<const uint8_t*>(from) + offset, count);
    return hn::Mul(hn::Sub(codes, Splat(static_cast<float>(zero))), Splat(scale));
  }
  // As ONNX's QuantizeLinear: it divides, rounds ties to even, and only then adds the zero.
  HWY_INLINE void Write(Floats values, void* to, int64_t offset, int64_t count) const {
    const Floats steps = Clamp(hn::Div(values, Splat(scale)), Splat(-256), Splat(256));
    Store(hn::Add(RoundSmall(steps), hn::Set(kInts, zero)), static_cast<uint8_t*>(to) + offset,
          count);
  }

  float scale;
  int32_t zero;
};

// Calls use(stored), with the one of the above that suits F32, BF16 or QASYMM8.
template <typename Use>
HWY_INLINE void WithReals(DataType type, Quantization quantization, const Use& use) {
  if (type == DataType::kF32) return use(StoredFloats());
  if (type == DataType::kBF16) return use(StoredAs<Bfloat>());
  use(StoredCodes{quantization.scale, quantization.zero});
}

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
