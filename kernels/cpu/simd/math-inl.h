// The exponential and the activations, on vectors. Included once per target.

#if defined(SPOTTER_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_MATH_INL_H
#undef SPOTTER_SIMD_MATH_INL_H
#else
#define SPOTTER_SIMD_MATH_INL_H
#endif

#include <algorithm>
#include <numbers>

#include "kernels/activation.h"
#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {

// NaN stays NaN. Highway's Min and Max see to that only on x86 vectors, as the second operand.
HWY_INLINE Floats Clamp(Floats x, Floats low, Floats high) {
#if HWY_TARGET == HWY_SCALAR
  return Splat(std::min(std::max(hn::GetLane(x), hn::GetLane(low)), hn::GetLane(high)));
#elif HWY_TARGET == HWY_NEON
  return Floats(vminq_f32(high.raw, vmaxq_f32(low.raw, x.raw)));
#else
  return hn::Min(high, hn::Max(low, x));
#endif
}

// What hn::Max makes of NaN depends on the target.
HWY_INLINE Floats MaxOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
}
HWY_INLINE Floats MinOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
}

HWY_INLINE Floats LeakyRelu(Floats x, Floats slope) {
  return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(slope, x), x);
}

// 2^x + addend, with x held to [-126, 126]. The relative error of the power is under 3e-7.
// Half the instructions of Highway's Exp, which matters in networks made of SiLU.
HWY_INLINE Floats Exp2Plus(Floats x, Floats addend) {
  // Adding this leaves round(x) + 127 in the low bits, ready to be shifted into an exponent.
  const Floats shifter = Splat(0x1.8p23f + 127);
  x = Clamp(x, Splat(-126), Splat(126));
  const Floats shifted = hn::Add(x, shifter);
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
  const Floats rest = hn::Sub(x, hn::Sub(shifted, shifter));
  // The minimax polynomial of 2^rest on [-1/2, 1/2] that is exact at 0.
  Floats sum = hn::MulAdd(Splat(0.00132647355f), rest, Splat(0.00967151579f));
  sum = hn::MulAdd(sum, rest, Splat(0.0555073358f));
  sum = hn::MulAdd(sum, rest, Splat(0.240222424f));
  sum = hn::MulAdd(sum, rest, Splat(0.693147004f));
  return hn::MulAdd(hn::MulAdd(sum, rest, Splat(1)), power, addend);
}

HWY_INLINE Floats Exp(Floats x) {
  return Exp2Plus(hn::Mul(x, Splat(std::numbers::log2e_v<float>)), Splat(0));
}

// numerator * sigmoid(x)
HWY_INLINE Floats TimesSigmoid(Floats numerator, Floats x) {
  return hn::Div(numerator, Exp2Plus(hn::Mul(x, Splat(-std::numbers::log2e_v<float>)), Splat(1)));
}

// Likewise, to within 2e-4, which is enough for a result that is stored as BF16.
HWY_INLINE Floats RoughlyTimesSigmoid(Floats numerator, Floats x) {
#if HWY_TARGET == HWY_AVX3
  const Floats power = hn::Mul(x, Splat(-std::numbers::log2e_v<float>));
  const Floats rest{_mm512_maskz_reduce_ps(0xffff, power.raw, _MM_FROUND_TO_NEG_INF)};
  // The minimax cubic of 2^rest on [0, 1].
  Floats sum = hn::MulAdd(Splat(0.0780245f), rest, Splat(0.2260672f));
  sum = hn::MulAdd(hn::MulAdd(sum, rest, Splat(0.6958335f)), rest, Splat(0.9999252f));
  const Floats divisor =
      hn::Add(Floats{_mm512_maskz_scalef_ps(0xffff, sum.raw, power.raw)}, Splat(1));
  return hn::Mul(numerator, Floats{_mm512_maskz_rcp14_ps(0xffff, divisor.raw)});
#else
  return TimesSigmoid(numerator, x);
#endif
}

// tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2), and reaches 1 long before n overflows.
HWY_INLINE Floats Mish(Floats x) {
  const Floats e = Exp(Clamp(x, Splat(-100), Splat(20)));
  const Floats n = hn::Mul(e, hn::Add(e, Splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, Splat(2))));
}

// 1 - erf(|x|), to within 3e-7: formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Floats ErfTail(Floats x) {
  const Floats t = hn::Div(Splat(1), hn::MulAdd(Splat(0.3275911f), hn::Abs(x), Splat(1)));
  Floats sum = hn::MulAdd(Splat(1.061405429f), t, Splat(-1.453152027f));
  sum = hn::MulAdd(sum, t, Splat(1.421413741f));
  sum = hn::MulAdd(sum, t, Splat(-0.284496736f));
  sum = hn::MulAdd(sum, t, Splat(0.254829592f));
  return hn::Mul(hn::Mul(sum, t), Exp(hn::Mul(x, hn::Neg(x))));
}

HWY_INLINE Floats Gelu(Floats x) {
  const Floats tail =
      hn::Mul(Splat(0.5f), ErfTail(hn::Mul(x, Splat(1 / std::numbers::sqrt2_v<float>))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, Splat(0)), tail, hn::Sub(Splat(1), tail)));
}

// Calls use(f), where f applies the activation to a vector. The choice is made once, outside
// whatever loop `use` holds. `Out` is the type that the result is stored as.
template <typename Out = float, typename Use>
HWY_INLINE void WithActivation(const Activation& activation, const Use& use) {
  const Floats alpha = Splat(activation.alpha);
  const Floats beta = Splat(activation.beta);
  const auto hard_sigmoid = [&](Floats x) SPOTTER_LAMBDA {
    return Clamp(hn::MulAdd(alpha, x, beta), Splat(0), Splat(1));
  };
  switch (activation.kind) {
    using enum Activation::Kind;
    case kNone:
      return use([](Floats x) SPOTTER_LAMBDA { return x; });
    case kClamp:
      return use([&](Floats x) SPOTTER_LAMBDA { return Clamp(x, alpha, beta); });
    case kLeakyRelu:
      return use([&](Floats x) SPOTTER_LAMBDA { return LeakyRelu(x, alpha); });
    case kSigmoid:
      return use([](Floats x) SPOTTER_LAMBDA { return TimesSigmoid(Splat(1), x); });
    case kSilu:
      return use([](Floats x) SPOTTER_LAMBDA {
        return std::is_same_v<Out, Bfloat> ? RoughlyTimesSigmoid(x, x) : TimesSigmoid(x, x);
      });
    case kHardSigmoid:
      return use(hard_sigmoid);
    case kHardSwish:
      return use([&](Floats x) SPOTTER_LAMBDA { return hn::Mul(x, hard_sigmoid(x)); });
    case kMish:
      return use([](Floats x) SPOTTER_LAMBDA { return Mish(x); });
    case kGelu:
      return use([](Floats x) SPOTTER_LAMBDA { return Gelu(x); });
  }
}

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
