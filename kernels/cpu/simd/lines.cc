#include "kernels/cpu/simd/lines.h"

#include <cmath>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/lines.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

template <LineOp kOp>
struct Fold {
  static constexpr float kStart = kOp == LineOp::kSum   ? 0
                                  : kOp == LineOp::kMax ? -INFINITY
                                                        : INFINITY;

  static HWY_INLINE Floats Two(Floats a, Floats b) {
    if (kOp == LineOp::kSum) return hn::Add(a, b);
    return kOp == LineOp::kMax ? MaxOrNan(a, b) : MinOrNan(a, b);
  }

  // Of `length` neighbours, in every lane.
  static HWY_INLINE Floats Line(const float* values, int64_t length) {
    Floats total = Splat(kStart);
    for (; length >= 4 * kLanes; values += 4 * kLanes, length -= 4 * kLanes) {
      total = Two(total, Two(Two(Load(values), Load(values + kLanes)),
                             Two(Load(values + 2 * kLanes), Load(values + 3 * kLanes))));
    }
    ForEachVector(length, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
      total =
          Two(total, hn::IfThenElse(hn::FirstN(kFloats, n), Load(values + i, n), Splat(kStart)));
    });
    if (kOp == LineOp::kSum) return hn::SumOfLanes(kFloats, total);
    if (!hn::AllFalse(kFloats, hn::IsNaN(total))) return Splat(NAN);
    return kOp == LineOp::kMax ? hn::MaxOfLanes(kFloats, total) : hn::MinOfLanes(kFloats, total);
  }
};

template <LineOp kOp>
void Reduce(LinesDesc desc, const void* input, void* output, int64_t begin, int64_t end) {
  const Floats count = Splat(desc.op == LineOp::kMean ? static_cast<float>(desc.length) : 1);
  for (int64_t outer = begin; outer < end; ++outer) {
    const float* from = static_cast<const float*>(input) + outer * desc.length * desc.inner;
    float* to = static_cast<float*>(output) + outer * desc.inner;
    if (desc.inner == 1) {
      *to = hn::GetLane(hn::Div(Fold<kOp>::Line(from, desc.length), count));
      continue;
    }
    ForEachVector(desc.inner, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
      Floats total = Load(from + c, n);
      for (int64_t i = 1; i < desc.length; ++i)
        total = Fold<kOp>::Two(total, Load(from + i * desc.inner + c, n));
      Store(hn::Div(total, count), to + c, n);
    });
  }
}

// Exp with a true zero, where subnormal weights would slow down whatever multiplies by them.
HWY_INLINE Floats Weight(Floats x) { return hn::IfThenZeroElse(hn::Lt(x, Splat(-70)), Exp(x)); }

void Softmax(LinesDesc desc, const void* input, void* output, int64_t begin, int64_t end) {
#if HWY_TARGET != HWY_SCALAR
  // Face detectors have a line of two for each anchor. Many of them fit in a vector.
  if (desc.length == 2) {
    return ForEachVector(2 * (end - begin), [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
      const Floats x = Load(static_cast<const float*>(input) + 2 * begin + i, n);
      const Floats powers = Weight(hn::Sub(x, MaxOrNan(x, hn::Reverse2(kFloats, x))));
      Store(hn::Div(powers, hn::Add(powers, hn::Reverse2(kFloats, powers))),
            static_cast<float*>(output) + 2 * begin + i, n);
    });
  }
#endif
  for (int64_t line = begin; line < end; ++line) {
    const float* from = static_cast<const float*>(input) + line * desc.length;
    float* to = static_cast<float*>(output) + line * desc.length;
    // Should the largest miss a NaN, the sum spreads it.
    const Floats largest = desc.length == kLanes ? hn::MaxOfLanes(kFloats, Load(from))
                                                 : Fold<LineOp::kMax>::Line(from, desc.length);
    const auto power = [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
      const Floats powers = Weight(hn::Sub(Load(from + i, n), largest));
      return n >= kLanes ? powers : hn::IfThenElseZero(hn::FirstN(kFloats, n), powers);
    };
    if (desc.length <= kLanes) {
      const Floats powers = power(0, desc.length);
      Store(hn::Div(powers, hn::SumOfLanes(kFloats, powers)), to, desc.length);
      continue;
    }
    Floats sum = Splat(0);
    ForEachVector(desc.length, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
      const Floats powers = power(i, n);
      sum = hn::Add(sum, powers);
      Store(powers, to + i, n);
    });
    const Floats scale = hn::Div(Splat(1), hn::SumOfLanes(kFloats, sum));
    ForEachVector(desc.length, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
      Store(hn::Mul(Load(to + i, n), scale), to + i, n);
    });
  }
}

Lines::Kernel LinesFor(LineOp op) {
  using enum LineOp;
  return op == kSoftmax ? Softmax
         : op == kMax   ? Reduce<kMax>
         : op == kMin   ? Reduce<kMin>
                        : Reduce<kSum>;
}

void BlendRows(std::span<const Blend::Tap> taps, const float* input, int64_t length, float start,
               float* output) {
  ForEachVector(length, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
    Floats sum = Splat(start);
    for (const Blend::Tap& tap : taps)
      sum = hn::MulAdd(Load(input + tap.offset + i, n), Splat(tap.weight), sum);
    Store(sum, output + i, n);
  });
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

Lines::Kernel SelectLines(Isa isa, LineOp op) { return SPOTTER_FOR_ISA(isa, LinesFor)(op); }

Blend::Kernel SelectBlend(Isa isa) { return SPOTTER_FOR_ISA(isa, BlendRows); }

}  // namespace spotter::cpu::simd
#endif
