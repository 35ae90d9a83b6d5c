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
HWY_INLINE Floats AtLeast(Floats x, Floats low) {
#if HWY_TARGET == HWY_SCALAR
  return Splat(std::max(hn::GetLane(x), hn::GetLane(low)));
#elif HWY_ARCH_ARM_A64
  return Floats(vmaxq_f32(low.raw, x.raw));
#else
  return hn::Max(low, x);
#endif
}
HWY_INLINE Floats AtMost(Floats x, Floats high) {
#if HWY_TARGET == HWY_SCALAR
  return Splat(std::min(hn::GetLane(x), hn::GetLane(high)));
#elif HWY_ARCH_ARM_A64
  return Floats(vminq_f32(high.raw, x.raw));
#else
  return hn::Min(high, x);
#endif
}
HWY_INLINE Floats Clamp(Floats x, Floats low, Floats high) { return AtMost(AtLeast(x, low), high); }

// What hn::Max makes of NaN depends on the target.
HWY_INLINE Floats MaxOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::Eq(a, a), AtLeast(b, a), a);
}
HWY_INLINE Floats MinOrNan(Floats a, Floats b) {
  return hn::IfThenElse(hn::Eq(a, a), AtMost(b, a), a);
}

HWY_INLINE Floats LeakyRelu(Floats x, Floats slope) {
  return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(slope, x), x);
}

HWY_INLINE Floats HardSigmoid(Floats x, Floats alpha, Floats beta) {
  return Clamp(hn::MulAdd(alpha, x, beta), Splat(0), Splat(1));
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

#if HWY_TARGET == HWY_AVX3
// SiLU is max(x, 0) less a dip that depends only on |x|. Piece i of the dip is a parabola around
// |x| = i / 2, and the last is 0.
struct SiluPieces {
  static constexpr int kCount = 32;

  static constexpr double Dip(double x) {
    double exp = 1;
    for (int term = 80; term > 0; --term) exp = 1 + exp * x / term;
    return x / (1 + exp);
  }

  constexpr SiluPieces() {
    for (int i = 0; i < kCount - 1; ++i) {
      // Through Chebyshev's nodes. The first piece is half as wide, and exact at 0.
      const double gap = i == 0 ? 0.115 : std::numbers::sqrt3 / 8;
      const double x = i == 0 ? gap : i / 2.0;
      const double square = (Dip(x + gap) - 2 * Dip(x) + Dip(x - gap)) / (2 * gap * gap);
      const double linear = (Dip(x + gap) - Dip(x - gap)) / (2 * gap) - 2 * square * x;
      factors[0][i] = i == 0 ? 0 : static_cast<float>(Dip(x) - (linear + square * x) * x);
      factors[1][i] = static_cast<float>(linear);
      factors[2][i] = static_cast<float>(square);
    }
  }

  alignas(64) float factors[3][kCount] = {};
};
#endif

// x * sigmoid(x), to within 3e-4. That is finer than a BF16 resolves where the error is largest.
HWY_INLINE Floats RoughSilu(Floats x) {
#if HWY_TARGET == HWY_AVX3
  static constexpr SiluPieces kPieces;
  constexpr int kLeastMagnitude = 0b1010;
  const Floats size{_mm512_maskz_range_ps(0xffff, x.raw, Splat((SiluPieces::kCount - 1) / 2.0f).raw,
                                          kLeastMagnitude)};
  // Adding this leaves round(2 * size) in the low bits.
  const Ints piece = hn::BitCast(kInts, hn::Add(size, Splat(0x1.8p22f)));
  const auto factor = [&](int power) SPOTTER_LAMBDA {
    const float* table = kPieces.factors[power];
    return Floats{_mm512_permutex2var_ps(Load(table).raw, piece.raw, Load(table + kLanes).raw)};
  };
  return hn::Sub(AtLeast(x, Splat(0)),
                 hn::MulAdd(hn::MulAdd(factor(2), size, factor(1)), size, factor(0)));
#else
  return TimesSigmoid(x, x);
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
        return std::is_same_v<Out, Bfloat> ? RoughSilu(x) : TimesSigmoid(x, x);
      });
    case kHardSigmoid:
      return use([&](Floats x) SPOTTER_LAMBDA { return HardSigmoid(x, alpha, beta); });
    case kHardSwish:
      return use([&](Floats x) SPOTTER_LAMBDA { return hn::Mul(x, HardSigmoid(x, alpha, beta)); });
    case kMish:
      return use([](Floats x) SPOTTER_LAMBDA { return Mish(x); });
    case kGelu:
      return use([](Floats x) SPOTTER_LAMBDA { return Gelu(x); });
  }
}

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
