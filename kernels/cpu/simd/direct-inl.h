// Finishes sums that are still in registers, for an Epilogue that is `direct`. Included once per
// target.

#if defined(SPOTTER_SIMD_DIRECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_DIRECT_INL_H
#undef SPOTTER_SIMD_DIRECT_INL_H
#else
#define SPOTTER_SIMD_DIRECT_INL_H
#endif

#include <cmath>

#include "kernels/cpu/simd/epilogue.h"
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

// sums[row] holds `channels` from `first_channel` on, of the output pixel pixel_of(row). Rows from
// `rows` on are dropped.
template <int kRows, int kVectors, typename PixelOf>
HWY_INLINE void FinishDirectly(const Epilogue& epilogue, const Floats (&sums)[kRows][kVectors],
                               int64_t rows, const PixelOf& pixel_of, int64_t first_channel,
                               int64_t channels) {
  Bfloat* const output = static_cast<Bfloat*>(epilogue.output) + first_channel;
  const int64_t pitch = epilogue.output_pitch;
  const float* const bias = epilogue.bias + first_channel;
  const int64_t last_lanes = channels - (kVectors - 1) * kLanes;
  const auto store = [&](const auto& activate) SPOTTER_LAMBDA {
    ForEachConstant<kRows>([&](auto r) SPOTTER_LAMBDA {
      if (r >= rows) return;
      Bfloat* to = output + pixel_of(r) * pitch;
      const auto value = [&](int v) SPOTTER_LAMBDA {
        return activate(hn::Add(sums[r][v], Load(bias + v * kLanes)));
      };
      ForEachConstant<kVectors / 2>([&](auto pair) SPOTTER_LAMBDA {
        constexpr int kFirst = 2 * pair;
        StoreTwo(value(kFirst), value(kFirst + 1), to + kFirst * kLanes,
                 kFirst + 2 == kVectors ? last_lanes : kLanes);
      });
      if (kVectors % 2 == 1) Store(value(kVectors - 1), to + (kVectors - 1) * kLanes, last_lanes);
    });
  };
  using enum Activation::Kind;
  const Activation activation = epilogue.activation;
  if (activation.kind == kSilu)
    return store([](Floats x) SPOTTER_LAMBDA { return RoughlyTimesSigmoid(x, x); });
  const Floats alpha = Splat(activation.kind == kNone ? -INFINITY : activation.alpha);
  if (activation.kind == kLeakyRelu)
    return store([&](Floats x) SPOTTER_LAMBDA { return LeakyRelu(x, alpha); });
  const Floats beta = Splat(activation.kind == kNone ? INFINITY : activation.beta);
  store([&](Floats x) SPOTTER_LAMBDA { return Clamp(x, alpha, beta); });
}

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
