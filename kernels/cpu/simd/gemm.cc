#include "kernels/cpu/simd/gemm.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/byte_dot-inl.h"
#include "kernels/cpu/simd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

struct FloatArithmetic : FloatSums {
  static HWY_INLINE Floats Input(const std::byte* pixel, int /*v*/, int64_t /*columns*/) {
    float value;
    std::memcpy(&value, pixel, sizeof value);
    return Splat(value);
  }
};

#if HWY_TARGET == HWY_AVX3
struct BfloatArithmetic : FloatArithmetic {
  static HWY_INLINE void Add(Floats a, Floats b, Sum& sum) { AddBfloatDot(a, b, sum); }
};
#else
using BfloatArithmetic = FloatArithmetic;  // Never chosen.
#endif

struct IntegerOperands {
  static constexpr int kVectorStep = 1;
  static constexpr bool kOneWordTaps = false;

  static HWY_INLINE Ints Weights(const Word* from) {
    return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(from));
  }
  static HWY_INLINE Ints Input(const std::byte* pixel, int /*v*/, int64_t /*columns*/) {
    int32_t word;
    std::memcpy(&word, pixel, sizeof word);
    return hn::Set(kInts, word);
  }
};

// Any codes less their zero fit an int16, in which they are multiplied exactly.
struct PairArithmetic : IntegerOperands {
  static constexpr int kMaxVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
  // x86 adds each pair into `low`. NEON keeps the products apart until the end.
  struct Sum {
    Ints low;
    Ints high;
  };

  static HWY_INLINE Sum Start(const float* /*bias*/) { return {hn::Zero(kInts), hn::Zero(kInts)}; }
  static HWY_INLINE void Add(Ints a, Ints b, Sum& sum) {
#if HWY_TARGET == HWY_SCALAR
    const int32_t x = hn::GetLane(a);
    const int32_t y = hn::GetLane(b);
    sum.low = hn::Add(sum.low, hn::Set(kInts, static_cast<int16_t>(x) * static_cast<int16_t>(y) +
                                                  (x >> 16) * (y >> 16)));
#else
    const hn::Repartition<int16_t, IntTag> halves;
    sum.low = hn::ReorderWidenMulAccumulate(kInts, hn::BitCast(halves, a), hn::BitCast(halves, b),
                                            sum.low, sum.high);
#endif
  }
  static HWY_INLINE Ints Result(Sum sum) { return hn::RearrangeToOddPlusEven(sum.low, sum.high); }
};

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64
struct QuadArithmetic : IntegerOperands {
  static constexpr int kMaxVectors = kWidestTile;
  using Sum = Ints;

  static HWY_INLINE Sum Start(const float* /*bias*/) { return hn::Zero(kInts); }
#if HWY_ARCH_ARM_A64
  static HWY_INLINE float Input(const std::byte* pixel, int /*v*/, int64_t /*columns*/) {
    float word;
    std::memcpy(&word, pixel, sizeof word);
    return word;
  }
#endif
  template <typename Inputs>
  static HWY_INLINE void Add(Inputs a, Ints b, Sum& sum) {
    AddByteDot(a, b, sum);
  }
  static HWY_INLINE Ints Result(Sum sum) { return sum; }
};
#else
using QuadArithmetic = PairArithmetic;  // Never chosen: these targets have no byte dot.
#endif

GemmKernel KernelFor(Packing packing) {
  if (packing == Packing::kFloat) return kKernel<FloatArithmetic>;
  if (packing == Packing::kBfloats) return kKernel<BfloatArithmetic>;
  if (packing == Packing::kPair) return kKernel<PairArithmetic>;
  return kKernel<QuadArithmetic>;
}

template <typename Tag, typename Value = hn::TFromD<Tag>>
HWY_INLINE void RecodeVector(Tag tag, const uint8_t* from, int32_t zero, std::byte* to) {
  const auto codes = hn::LoadU(hn::Rebind<uint8_t, Tag>(), from);
  hn::Vec<Tag> values;
  if constexpr (sizeof(Value) == 1) {
    values = codes;
  } else {
    values = hn::PromoteTo(tag, codes);
  }
  values = hn::Sub(values, hn::Set(tag, zero));
  std::memcpy(to, &values, hn::MaxLanes(tag) * sizeof(Value));
}

template <typename Value>
void Recode(RecodeJob job) {
  constexpr int64_t kPerWord = sizeof(Word) / sizeof(Value);
  if (job.columns == job.codes_pitch && job.columns == job.words_pitch * kPerWord) {
    job.columns *= std::exchange(job.rows, 1);
  }
  constexpr hn::CappedTag<Value, 16 / sizeof(Value)> kChunk;
  constexpr int64_t kCodes = hn::MaxLanes(kChunk);
  const auto convert = [&](auto tag, int64_t row, int64_t column) SPOTTER_LAMBDA {
    auto* to = reinterpret_cast<std::byte*>(job.words + row * job.words_pitch);
    RecodeVector(tag, job.codes + row * job.codes_pitch + column, job.zero,
                 to + column * sizeof(Value));
  };
  // Without gaps, a row's last chunk may reach into the next rows, if enough of them follow.
  const bool dense = CeilDiv(job.columns, kPerWord) == job.words_pitch;
  const int64_t spilling = dense ? job.rows - kCodes : 0;
  int64_t row = 0;
  if (job.columns <= kCodes) {
#pragma GCC unroll 4
    for (; row < spilling; ++row) convert(kChunk, row, 0);
  }
  for (; row < job.rows; ++row) {
    const int64_t end = row < spilling ? job.columns : job.columns - kCodes + 1;
    int64_t column = 0;
    for (; column < end; column += kCodes) convert(kChunk, row, column);
    for (; column < job.columns; ++column) convert(hn::CappedTag<Value, 1>(), row, column);
  }
}

RecodeFn RecodeFor(Packing packing) {
  return packing == Packing::kPair ? Recode<int16_t> : Recode<uint8_t>;
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

GemmKernel SelectGemm(Isa isa, Packing packing, int64_t columns) {
  GemmKernel kernel = SPOTTER_FOR_ISA(isa, KernelFor)(packing);
  // A last panel of one vector has too few sums to hide their latency: five go as three and two.
  kernel.panel_width =
      RoundUp(CeilDiv(columns, CeilDiv(columns, kernel.panel_width)), kernel.lanes);
  return kernel;
}

RecodeFn SelectRecode(Isa isa, Packing packing) { return SPOTTER_FOR_ISA(isa, RecodeFor)(packing); }

}  // namespace spotter::cpu::simd
#endif
