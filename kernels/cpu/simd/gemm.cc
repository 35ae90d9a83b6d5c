#include "kernels/cpu/simd/gemm.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/byte_dot-inl.h"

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

struct IntegerOperands {
  using Operand = Ints;

  static HWY_INLINE Operand Weights(const Word* from) {
    return hn::LoadU(kInts, reinterpret_cast<const int32_t*>(from));
  }
  static HWY_INLINE Operand Broadcast(const Word* from) {
    int32_t word;
    std::memcpy(&word, static_cast<const void*>(from), sizeof word);  // It may be misaligned.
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

  static HWY_INLINE Sum Zero() { return {hn::Zero(kInts), hn::Zero(kInts)}; }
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

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
struct QuadArithmetic : IntegerOperands {
  static constexpr int kMaxVectors = FloatArithmetic::kMaxVectors;
  using Sum = Ints;

  static HWY_INLINE Sum Zero() { return hn::Zero(kInts); }
  static HWY_INLINE void Add(Operand a, Operand b, Sum& sum) { AddByteDot(a, b, sum); }
  static HWY_INLINE void Save(Sum sum, Word* to) {
    hn::StoreU(sum, kInts, reinterpret_cast<int32_t*>(to));
  }
};
#else
using QuadArithmetic = PairArithmetic;  // Never chosen: these targets have no byte dot.
#endif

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

GemmKernel KernelFor(Packing packing) {
  return packing == Packing::kFloat  ? kKernel<FloatArithmetic>
         : packing == Packing::kPair ? kKernel<PairArithmetic>
                                     : kKernel<QuadArithmetic>;
}

// The compiler vectorizes this for each target.
template <typename Value>
void Recode(RecodeJob job) {
  constexpr int64_t kPerWord = sizeof(Word) / sizeof(Value);
  if (job.columns == job.codes_pitch && job.columns == job.words_pitch * kPerWord) {
    job.columns *= std::exchange(job.rows, 1);
  }
  const int64_t whole = job.columns / kPerWord;
  for (int64_t row = 0; row < job.rows; ++row) {
    const uint8_t* HWY_RESTRICT from = job.codes + row * job.codes_pitch;
    auto* HWY_RESTRICT to = reinterpret_cast<std::byte*>(job.words + row * job.words_pitch);
    const auto convert = [&](int64_t i) SPOTTER_LAMBDA {
      const auto value = static_cast<Value>(i < job.columns ? from[i] - job.zero : 0);
      std::memcpy(to + i * sizeof value, &value, sizeof value);
    };
    for (int64_t i = 0; i < std::min(whole * kPerWord, job.columns); ++i) convert(i);
    if (job.columns == whole * kPerWord) continue;
    for (int64_t i = 0; i < kPerWord; ++i) convert(whole * kPerWord + i);
  }
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

GemmKernel SelectGemm(Isa isa, Packing packing) { return SPOTTER_FOR_ISA(isa, KernelFor)(packing); }

RecodeFn SelectRecode(Isa isa, Packing packing) {
  return packing == Packing::kPair ? SPOTTER_FOR_ISA(isa, Recode<int16_t>)
                                   : SPOTTER_FOR_ISA(isa, Recode<uint8_t>);
}

}  // namespace spotter::cpu::simd
#endif
