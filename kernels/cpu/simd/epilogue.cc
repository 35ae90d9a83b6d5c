#include "kernels/cpu/simd/epilogue.h"

#include <algorithm>

#include "kernels/cpu/simd/gemm.h"
#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/epilogue.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

// Finishes sums with one activation. It holds copies, since a vector store may alias anything.
template <typename Activate>
class Finisher {
 public:
  HWY_INLINE Finisher(const Epilogue& epilogue, const Activate& activate)
      : activate_(activate),
        bias_(static_cast<const float*>(epilogue.bias)),
        output_(static_cast<float*>(epilogue.output)),
        output_pitch_(epilogue.output_pitch),
        residual_(epilogue.residual),
        residual_pitch_(epilogue.residual_pitch),
        order_(epilogue.residual_order) {}

  HWY_INLINE void operator()(const Sums sums) const {
    int64_t row = 0;
    if (std::ssize(sums.pixels) == kTileRows) return FinishRows<kTileRows>(sums, 0);
    for (; row + kBatch <= std::ssize(sums.pixels); row += kBatch) FinishRows<kBatch>(sums, row);
    for (; row < std::ssize(sums.pixels); ++row) FinishRows<1>(sums, row);
  }

 private:
  // SiLU is one long chain of dependent instructions. Several side by side keep the units busy.
  static constexpr int kBatch = 4;

  template <int kRows>
  HWY_INLINE void FinishRows(const Sums& sums, int64_t row) const {
    const float* from = static_cast<const float*>(sums.values) + row * sums.pitch;
    const int64_t* pixels = &sums.pixels[row];
    float* to[kRows];
    SPOTTER_UNROLL
    for (int r = 0; r < kRows; ++r)
      to[r] = output_ + pixels[r] * output_pitch_ + sums.first_channel;
    ForEachVector(sums.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
      Floats values[kRows];
      const auto add_residual = [&]() SPOTTER_LAMBDA {
        const float* residual = residual_ + sums.first_channel + c;
        SPOTTER_UNROLL
        for (int r = 0; r < kRows; ++r)
          values[r] = hn::Add(values[r], Load(residual + pixels[r] * residual_pitch_, n));
      };
      const Floats bias = Load(bias_ + sums.first_channel + c);
      SPOTTER_UNROLL
      for (int r = 0; r < kRows; ++r) values[r] = hn::Add(Load(from + r * sums.pitch + c), bias);
      if (order_ == Residual::kBeforeActivation) add_residual();
      SPOTTER_UNROLL
      for (Floats& value : values) value = activate_(value);
      if (order_ == Residual::kAfterActivation) add_residual();
      SPOTTER_UNROLL
      for (int r = 0; r < kRows; ++r) Store(values[r], to[r] + c, n);
    });
  }

  const Activate& activate_;
  const float* bias_;
  float* output_;
  int64_t output_pitch_;
  const float* residual_;
  int64_t residual_pitch_;
  Residual order_;
};

void FinishFloats(const Epilogue& epilogue, const Sums& sums) {
  WithActivation(epilogue.activation,
                 [&](const auto& activate) SPOTTER_LAMBDA { Finisher(epilogue, activate)(sums); });
}

// floor((a * fraction + 2^30) / 2^31), which fits an int32.
HWY_INLINE Ints MultiplyByFraction(Ints a, int32_t fraction) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(kInts,
                 static_cast<int32_t>((int64_t{hn::GetLane(a)} * fraction + (1 << 30)) >> 31));
#else
  const hn::Repartition<uint64_t, IntTag> wide;
  const auto product = [&](Ints even_lanes) SPOTTER_LAMBDA {
    return hn::Add(hn::BitCast(wide, hn::MulEven(even_lanes, hn::Set(kInts, fraction))),
                   hn::Set(wide, 1U << 30));
  };
  const Ints odd_lanes = hn::BitCast(kInts, hn::ShiftRight<32>(hn::BitCast(wide, a)));
  return hn::OddEven(hn::BitCast(kInts, hn::ShiftLeft<1>(product(odd_lanes))),
                     hn::BitCast(kInts, hn::ShiftRight<31>(product(a))));
#endif
}

// a / 2^shift, with ties away from zero.
HWY_INLINE Ints RoundingShift(Ints a, int shift) {
  const Ints mask = hn::Set(kInts, (1 << shift) - 1);
  const Ints half = hn::Sub(hn::ShiftRight<1>(mask), hn::BroadcastSignBit(a));
  const Ints minus_carry = hn::VecFromMask(kInts, hn::Gt(hn::And(a, mask), half));
  return hn::Sub(hn::ShiftRightSame(a, shift), minus_carry);
}

// `scale` turns a sum into the output's code, which may be out of range.
template <typename Scale>
HWY_INLINE void FinishCodesWith(const Epilogue& epilogue, const Sums sums, const Scale& scale) {
  const int32_t* bias = static_cast<const int32_t*>(epilogue.bias) + sums.first_channel;
  uint8_t* output = static_cast<uint8_t*>(epilogue.output) + sums.first_channel;
  const int64_t output_pitch = epilogue.output_pitch;
  const auto* values = static_cast<const int32_t*>(sums.values);
  const auto code = [&](int64_t i) SPOTTER_LAMBDA {
    return scale(hn::Add(hn::LoadU(kInts, values + i), hn::LoadU(kInts, bias + i)));
  };
  for (const int64_t pixel : sums.pixels) {
    uint8_t* to = output + pixel * output_pitch;
    int64_t i = 0;
    for (; i + 4 * kLanes <= sums.channels; i += 4 * kLanes) {
      const Ints codes[] = {code(i), code(i + kLanes), code(i + 2 * kLanes), code(i + 3 * kLanes)};
      StoreFour(codes, to + i);
    }
    ForEachVector(sums.channels - i,
                  [&](int64_t j, int64_t n) SPOTTER_LAMBDA { Store(code(i + j), to + i + j, n); });
    values += sums.pitch;
  }
}

void FinishCodes(const Epilogue& epilogue, const Sums& sums) {
  // Anything past this saturates the output, and nothing up to it overflows.
  constexpr int32_t kFar = 1 << 20;
  const Ints zero = hn::Set(kInts, epilogue.output_zero);
  if (epilogue.rounding == Rounding::kOnceToEven) {
    const Floats multiplier = Splat(epilogue.multiplier);
    return FinishCodesWith(epilogue, sums, [&](Ints sum) SPOTTER_LAMBDA {
      const Floats scaled = hn::Mul(hn::ConvertTo(kFloats, sum), multiplier);
      return hn::Add(RoundSmall(Clamp(scaled, Splat(-kFar), Splat(kFar))), zero);
    });
  }
  const int left = std::max(-epilogue.fixed_point.shift, 0);
  const int right = std::max(epilogue.fixed_point.shift, 0);
  const int32_t fraction = epilogue.fixed_point.fraction;
  FinishCodesWith(epilogue, sums, [&](Ints sum) SPOTTER_LAMBDA {
    // A sum that would overflow in the shift saturates the output either way.
    sum =
        hn::Min(hn::Max(sum, hn::Set(kInts, INT32_MIN >> left)), hn::Set(kInts, INT32_MAX >> left));
    const Ints product = MultiplyByFraction(hn::ShiftLeftSame(sum, left), fraction);
    return hn::Add(hn::Min(RoundingShift(product, right), hn::Set(kInts, kFar)), zero);
  });
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

FinishFn SelectFinish(Isa isa, DataType type) {
  return IsQuantized(type) ? SPOTTER_FOR_ISA(isa, FinishCodes) : SPOTTER_FOR_ISA(isa, FinishFloats);
}

}  // namespace spotter::cpu::simd
#endif
