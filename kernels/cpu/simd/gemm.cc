#include "kernels/cpu/simd/gemm.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/byte_dot-inl.h"
#include "kernels/cpu/simd/direct-inl.h"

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

#if HWY_TARGET == HWY_AVX3
// As assembly it needs no target of its own: HasBfloatDot guards its use.
struct BfloatArithmetic : FloatArithmetic {
  static HWY_INLINE void Add(Operand a, Operand b, Sum& sum) {
    // Given `sum` itself, GCC would keep the whole array of sums in memory.
    __m512 total = sum.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw), "v"(b.raw));
    sum.raw = total;
  }
};
#else
using BfloatArithmetic = FloatArithmetic;  // Never chosen.
#endif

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

// Panels of up to this many vectors leave registers for twice the rows.
template <typename Arithmetic>
constexpr int kNarrowVectors = Arithmetic::kMaxVectors / 2 * sizeof(Floats) /
                               sizeof(typename Arithmetic::Sum);

// The innermost loop of every dense convolution. With one pixel too few, it repeats the last.
template <typename Arithmetic, int kRows, int kVectors>
HWY_NOINLINE void MultiplyTile(const GemmJob& job, int64_t first_row, int64_t row_count,
                               int64_t column) {
  const int64_t* offsets = job.offsets.data() + first_row;
  const Word* panel = job.weights + column * job.depth;
  constexpr int64_t kWidth = kVectors * kLanes;
  // On Arm, GCC cannot inline a vector's constructor into a struct's. Braces do without that one.
  typename Arithmetic::Sum totals[kRows][kVectors] = {};
  const Word* rows[kRows];
  SPOTTER_UNROLL
  for (int r = 0; r < kRows; ++r) {
    rows[r] = job.input + offsets[r + 1 < kRows ? r : row_count - 1];
    SPOTTER_UNROLL
    for (int v = 0; v < kVectors; ++v) totals[r][v] = Arithmetic::Zero();
  }
  for (int64_t i = 0; i < job.taps.down; ++i) {
    const Word* weights = panel + (job.taps.weight_row + i * job.walk.weights_down) * kWidth;
    int64_t tap = i * job.walk.input_down;
    int64_t taps_left = job.taps.across;
    do {
      int64_t k = tap;
      const int64_t end = tap + job.taps.length;
      do {
        typename Arithmetic::Operand columns[kVectors];
        SPOTTER_UNROLL
        for (int v = 0; v < kVectors; ++v) columns[v] = Arithmetic::Weights(weights + v * kLanes);
        SPOTTER_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const auto value = Arithmetic::Broadcast(rows[r] + k);
          SPOTTER_UNROLL
          for (int v = 0; v < kVectors; ++v) Arithmetic::Add(value, columns[v], totals[r][v]);
        }
        weights += kWidth;
      } while (++k != end);
      tap += job.walk.input_across;
    } while (--taps_left != 0);
  }
  if constexpr (kComputesOnBfloats && std::is_same_v<typename Arithmetic::Sum, Floats>) {
    if (job.direct != nullptr) {
      const int64_t* pixels = job.pixels + first_row;
      return FinishDirectly(
          *job.direct, totals, row_count < kRows ? kRows - 1 : kRows,
          [&](int r) { return pixels[r]; }, job.first_channel + column,
          std::min(job.columns - column, kWidth));
    }
  }
  const int64_t pitch = job.sums_pitch;
  Word* sums = job.sums + first_row * pitch + column;
  SPOTTER_UNROLL
  for (int r = 0; r < kRows; ++r) {
    SPOTTER_UNROLL
    for (int v = 0; v < kVectors; ++v)
      Arithmetic::Save(totals[r][v], sums + r * pitch + v * kLanes);
  }
}

template <typename Arithmetic, int kVectors>
void MultiplyPanel(const GemmJob& job, int64_t column) {
  if constexpr (kVectors > 1) {
    if (std::min(job.columns - column, job.panel_width) <= (kVectors - 1) * kLanes)
      return MultiplyPanel<Arithmetic, kVectors - 1>(job, column);
  }
  int64_t left = std::ssize(job.offsets);
  const auto take = [&](auto multiply, int64_t rows) {
    multiply(job, std::ssize(job.offsets) - left, rows, column);
    return rows;
  };
  if constexpr (kVectors <= kNarrowVectors<Arithmetic>) {
    while (left >= kNarrowTileRows)
      left -= take(MultiplyTile<Arithmetic, kNarrowTileRows, kVectors>, kNarrowTileRows);
  }
  static_assert(kTileRows == 6);
  // Two tiles of four are better than one of six and one of two, whose sums wait for each other.
  while (left >= 5 && left != 7 && left != 8)
    left -= take(MultiplyTile<Arithmetic, 6, kVectors>, std::min<int64_t>(left, 6));
  while (left >= 3) left -= take(MultiplyTile<Arithmetic, 4, kVectors>, std::min<int64_t>(left, 4));
  if (left > 0) take(MultiplyTile<Arithmetic, 2, kVectors>, left);
}

template <typename Arithmetic>
void Multiply(const GemmJob& job) {
  for (int64_t column = 0; column < job.columns; column += job.panel_width) {
    MultiplyPanel<Arithmetic, Arithmetic::kMaxVectors>(job, column);
  }
}

template <typename Arithmetic>
constexpr GemmKernel kKernel = {Multiply<Arithmetic>, kLanes, kLanes* Arithmetic::kMaxVectors,
                                kLanes* kNarrowVectors<Arithmetic>};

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
