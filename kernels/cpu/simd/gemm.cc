#include "kernels/cpu/simd/gemm.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

struct FloatArithmetic {
  // With kTileRows, this leaves just enough registers for the operands.
  static constexpr int kMaxVectors = kHas32Registers ? 4 : 2;
  using Operand = Floats;
  using Sum = Floats;

  static HWY_INLINE Sum Zero() { return Splat(0); }
  static HWY_INLINE Operand Weights(const Word* from) {
    return Load(reinterpret_cast<const float*>(from));
  }
  static HWY_INLINE Operand Broadcast(const Word* from) {
    float value;
    std::memcpy(&value, from, sizeof value);
    return Splat(value);
  }
  static HWY_INLINE void Add(Operand a, Operand b, Sum& sum) { sum = hn::MulAdd(a, b, sum); }
  static HWY_INLINE void Save(Sum sum, Word* to) { Store(sum, reinterpret_cast<float*>(to)); }
};

// Codes less their zero need nine bits, so they are multiplied as int16, which is exact.
struct PairArithmetic {
  static constexpr int kMaxVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
  using Operand = Ints;
  // x86 adds each pair into `low`. NEON keeps the products apart until the end.
  struct Sum {
    Ints low;
    Ints high;
  };

  static HWY_INLINE Sum Zero() { return {hn::Zero(kInts), hn::Zero(kInts)}; }
  static HWY_INLINE Operand Weights(const Word* from) {
    return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(from));
  }
  static HWY_INLINE Operand Broadcast(const Word* from) {
    int32_t pair;
    std::memcpy(&pair, from, sizeof pair);
    return hn::Set(kInts, pair);
  }
  static HWY_INLINE void Add(Operand a, Operand b, Sum& sum) {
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
  static HWY_INLINE void Save(Sum sum, Word* to) {
    hn::StoreU(hn::RearrangeToOddPlusEven(sum.low, sum.high), kInts,
               reinterpret_cast<int32_t*>(to));
  }
};

// The innermost loop of every dense convolution.
template <typename Arithmetic, int kRows, int kVectors>
HWY_INLINE void MultiplyTile(const Tile& tile, int64_t input_offset, const Word* panel, Word* sums,
                             int64_t sums_pitch) {
  constexpr int64_t kWidth = kVectors * kLanes;
  typename Arithmetic::Sum totals[kRows][kVectors];
  SPOTTER_UNROLL
  for (int r = 0; r < kRows; ++r) {
    SPOTTER_UNROLL
    for (int v = 0; v < kVectors; ++v) totals[r][v] = Arithmetic::Zero();
  }
  const int64_t end = input_offset + tile.length;
  for (const Segment& segment : std::span(tile.segments, tile.segment_count)) {
    const Word* weights = panel + segment.weight_row * kWidth;
    for (int64_t k = input_offset; k < end; ++k, weights += kWidth) {
      typename Arithmetic::Operand columns[kVectors];
      SPOTTER_UNROLL
      for (int v = 0; v < kVectors; ++v) columns[v] = Arithmetic::Weights(weights + v * kLanes);
      SPOTTER_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto value = Arithmetic::Broadcast(segment.rows[r] + k);
        SPOTTER_UNROLL
        for (int v = 0; v < kVectors; ++v) Arithmetic::Add(value, columns[v], totals[r][v]);
      }
    }
  }
  SPOTTER_UNROLL
  for (int r = 0; r < kRows; ++r) {
    SPOTTER_UNROLL
    for (int v = 0; v < kVectors; ++v)
      Arithmetic::Save(totals[r][v], sums + r * sums_pitch + v * kLanes);
  }
}

template <typename Arithmetic, int kVectors>
HWY_NOINLINE void MultiplyPanel(const GemmJob& job, int64_t column) {
  if constexpr (kVectors > 1) {
    if (job.columns - column <= (kVectors - 1) * kLanes)
      return MultiplyPanel<Arithmetic, kVectors - 1>(job, column);
  }
  const Word* panel = job.weights + column * job.depth;
  Word* sums = job.sums + column;
  const int64_t pitch = job.sums_pitch;
  for (const Tile& tile : job.tiles) {
    // Under four rows, the latency of the sums would leave nothing to gain.
    if (tile.rows == kTileRows) {
      MultiplyTile<Arithmetic, kTileRows, kVectors>(tile, job.input_offset, panel, sums, pitch);
    } else if (tile.rows == kTileRows - 1) {
      MultiplyTile<Arithmetic, kTileRows - 1, kVectors>(tile, job.input_offset, panel, sums, pitch);
    } else {
      MultiplyTile<Arithmetic, kTileRows - 2, kVectors>(tile, job.input_offset, panel, sums, pitch);
    }
    sums += tile.rows * pitch;
  }
}

template <typename Arithmetic>
void Multiply(const GemmJob& job) {
  for (int64_t column = 0; column < job.columns; column += Arithmetic::kMaxVectors * kLanes) {
    MultiplyPanel<Arithmetic, Arithmetic::kMaxVectors>(job, column);
  }
}

template <typename Arithmetic>
constexpr GemmKernel kKernel = {Multiply<Arithmetic>, kLanes, kLanes* Arithmetic::kMaxVectors};
constexpr GemmKernel kFloatKernel = kKernel<FloatArithmetic>;
constexpr GemmKernel kPairKernel = kKernel<PairArithmetic>;

// The compiler vectorizes this for each target.
void Widen(const uint8_t* HWY_RESTRICT from, int64_t count, int16_t zero,
           int16_t* HWY_RESTRICT to) {
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<int16_t>(from[i] - zero);
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

GemmKernel SelectGemm(Isa isa, DataType type) {
  return IsQuantized(type) ? SPOTTER_FOR_ISA(isa, kPairKernel) : SPOTTER_FOR_ISA(isa, kFloatKernel);
}

WidenFn SelectWiden(Isa isa) { return SPOTTER_FOR_ISA(isa, Widen); }

}  // namespace spotter::cpu::simd
#endif
