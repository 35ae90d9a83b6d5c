#include "kernels/cpu/simd/resize.h"

#include <algorithm>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/resize.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

using Kind = WeighedShuffles::Kind;

template <typename T>
HWY_INLINE void StoreFour(const Floats (&values)[4], T* to) {
  for (int v = 0; v < 4; ++v) Store(values[v], to + v * kLanes);
}

HWY_INLINE void StoreFour(const Floats (&values)[4], uint8_t* to) {
  Ints whole[4];
  for (int v = 0; v < 4; ++v) whole[v] = RoundSmall(values[v]);
  HWY_NAMESPACE::StoreFour(whole, to);
}

// Sums rows into kVectors vectors from element `i` on, of which `n` remain.
template <typename From, int kVectors, typename Rows>
HWY_INLINE void SumRows(const Rows& rows, int64_t i, int64_t n, Floats (&sums)[kVectors]) {
  const auto load = [&](const WeighedRow& row, int v) SPOTTER_LAMBDA {
    return Load(static_cast<const From*>(row.row) + i + v * kLanes, n);
  };
  for (int v = 0; v < kVectors; ++v) sums[v] = hn::Mul(load(rows[0], v), Splat(rows[0].weight));
  for (size_t r = 1; r < rows.size(); ++r) {
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(load(rows[r], v), Splat(rows[r].weight), sums[v]);
    }
  }
}

template <typename From, typename To, typename Rows>
HWY_INLINE void BlendRows(const Rows& rows, int64_t count, To* to) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    Floats sums[4];
    SumRows<From>(rows, i, kLanes, sums);
    StoreFour(sums, to + i);
  }
  ForEachVector(count - i, [&](int64_t j, int64_t n) SPOTTER_LAMBDA {
    Floats sum[1];
    SumRows<From>(rows, i + j, n, sum);
    Store(sum[0], to + i + j, n);
  });
}

template <typename From, typename To>
void Blend(std::span<const WeighedRow> rows, int64_t count, void* to) {
  // A copy of the commonest case stays in registers.
  if (rows.size() == 2) {
    return BlendRows<From>(std::array{rows[0], rows[1]}, count, static_cast<To*>(to));
  }
  BlendRows<From>(rows, count, static_cast<To*>(to));
}

// One output pixel's taps, seen as rows of channels.
struct PixelTaps {
  size_t size() const { return taps.size(); }
  WeighedRow operator[](size_t i) const { return {row + taps[i].index * pitch, taps[i].weight}; }

  std::span<const ResizeFilter::Tap> taps;
  const float* row;
  int64_t pitch;
};

template <typename To>
void BlendPixels(const ResizeFilter& filter, int64_t channels, const void* from, int64_t from_pitch,
                 void* to, int64_t to_pitch) {
  for (int64_t x = 0; x < filter.size(); ++x) {
    BlendRows<float>(PixelTaps{filter[x], static_cast<const float*>(from), from_pitch}, channels,
                     static_cast<To*>(to) + x * to_pitch);
  }
}

// A step adds to a row's sum what a table's windows and words select from that row.

#if HWY_TARGET == HWY_SCALAR

template <typename From>
struct ScalarStep {
  using Sum = Floats;
  static constexpr Kind kKind = Kind::kFloats;
  static constexpr int kVectors = 2;

  static HWY_INLINE Sum Add(Sum sum, const void* row, const int32_t* windows, const Ints* words) {
    return hn::MulAdd(Load(static_cast<const From*>(row) + *windows),
                      hn::BitCast(kFloats, words[1]), sum);
  }
};

template <typename T, bool kOneChannel>
using StepFor = ScalarStep<T>;

#else

using ByteTag = hn::Repartition<uint8_t, FloatTag>;

// Fills a vector with windows of kShuffleBytes each.
template <typename Tag, typename T>
HWY_INLINE hn::Vec<Tag> LoadWindows(Tag tag, const T* row, const int32_t* starts) {
  constexpr int64_t kWindows = hn::MaxLanes(Tag()) / kShuffleBytes;
  if constexpr (kWindows == 1) {
    return hn::LoadU(tag, reinterpret_cast<const uint8_t*>(row + *starts));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, LoadWindows(half, row, starts + kWindows / 2),
                       LoadWindows(half, row, starts));
  }
}

// A lane that sits a step out picks zero, so it cannot catch a neighbour's NaN or infinity.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> Pick(Tag tag, hn::Vec<ByteTag> windows, Ints picks) {
  return hn::BitCast(tag, hn::TableLookupBytesOr0(windows, hn::BitCast(ByteTag(), picks)));
}

template <bool kPairs>
struct FloatStep {
  using Sum = Floats;
  static constexpr Kind kKind = kPairs ? Kind::kFloatPairs : Kind::kFloats;
  static constexpr int kVectors = kPairs ? 4 : 2;

  static HWY_INLINE Sum Add(Sum sum, const void* row, const int32_t* windows, const Ints* words) {
    const auto loaded = LoadWindows(ByteTag(), static_cast<const float*>(row), windows);
    for (int v = 0; v < kVectors; v += 2) {
      sum = hn::MulAdd(Pick(kFloats, loaded, words[v]), hn::BitCast(kFloats, words[v + 1]), sum);
    }
    return sum;
  }
};

struct ByteStep {
  using Sum = Ints;
  static constexpr Kind kKind = Kind::kBytes;
  static constexpr int kVectors = 2;

  static HWY_INLINE Sum Add(Sum sum, const void* row, const int32_t* windows, const Ints* words) {
    const hn::Repartition<int16_t, FloatTag> shorts;
    const auto loaded = LoadWindows(ByteTag(), static_cast<const uint8_t*>(row), windows);
    Ints rest = hn::Zero(kInts);
    const Ints products =
        hn::ReorderWidenMulAccumulate(kInts, Pick(shorts, loaded, words[0]),
                                      hn::BitCast(shorts, words[1]), hn::Zero(kInts), rest);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(products, rest));
  }
};

template <typename T, bool kOneChannel>
using StepFor = std::conditional_t<std::is_same_v<T, uint8_t>, ByteStep, FloatStep<kOneChannel> >;

void MoveBytes(std::span<const ByteMove> moves, const std::byte* from, std::byte* to) {
  const hn::FixedTag<uint8_t, kShuffleBytes> bytes;
  for (const ByteMove& move : moves) {
    const auto window = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from + move.from));
    hn::StoreU(hn::TableLookupBytes(window, hn::LoadU(bytes, move.picks.data())), bytes,
               reinterpret_cast<uint8_t*>(to + move.to));
  }
}

// Both make 4 * kLanes outputs.
template <typename T>
HWY_INLINE void HalveBlock(const T* upper, const T* lower, T* to) {
  for (int64_t i = 0; i < 4 * kLanes; i += kLanes) {
    const Floats left = hn::Add(Load(upper + 2 * i), Load(lower + 2 * i));
    const Floats right = hn::Add(Load(upper + 2 * i + kLanes), Load(lower + 2 * i + kLanes));
    const Floats sum =
        hn::Add(hn::ConcatEven(kFloats, right, left), hn::ConcatOdd(kFloats, right, left));
    Store(hn::Mul(sum, Splat(0.25f)), to + i);
  }
}

HWY_INLINE void HalveBlock(const uint8_t* upper, const uint8_t* lower, uint8_t* to) {
  const ByteTag bytes;
  const hn::Repartition<uint16_t, FloatTag> shorts;
  const auto pair_sums = [&](const uint8_t* from) SPOTTER_LAMBDA {
    const auto pairs = hn::BitCast(shorts, hn::LoadU(bytes, from));
    return hn::Add(hn::And(pairs, hn::Set(shorts, 0xff)), hn::ShiftRight<8>(pairs));
  };
  const auto means = [&](int64_t i) SPOTTER_LAMBDA {
    const auto sum = hn::Add(pair_sums(upper + i), pair_sums(lower + i));
    return hn::BitCast(bytes, hn::ShiftRight<2>(hn::Add(sum, hn::Set(shorts, 2))));
  };
  hn::StoreU(hn::ConcatEven(bytes, means(4 * kLanes), means(0)), bytes, to);
}

template <typename T>
void Halve(const void* upper, const void* lower, int64_t count, void* to) {
  for (int64_t next = 0; next < count; next += 4 * kLanes) {
    const int64_t i = std::min(next, count - 4 * kLanes);  // The last block overlaps.
    HalveBlock(static_cast<const T*>(upper) + 2 * i, static_cast<const T*>(lower) + 2 * i,
               static_cast<T*>(to) + i);
  }
}

#endif

HWY_INLINE Floats AsFloats(Floats sum) { return sum; }
HWY_MAYBE_UNUSED HWY_INLINE Floats AsFloats(Ints sum) { return hn::ConvertTo(kFloats, sum); }

// Stores each block three floats after the one before.
template <typename Tag>
HWY_INLINE void StorePixels(Tag tag, hn::Vec<Tag> blocks, float* to) {
  constexpr int64_t kBlocks = hn::MaxLanes(Tag()) / WeighedShuffles::kBlockLanes;
  if constexpr (kBlocks <= 1) {
    hn::StoreU(blocks, tag, to);
  } else {
    const hn::Half<Tag> half;
    StorePixels(half, hn::LowerHalf(half, blocks), to);
    StorePixels(half, UpperHalf(half, blocks), to + 3 * kBlocks / 2);
  }
}

// Touches no more than `room` floats.
HWY_INLINE void StoreResult(Floats result, bool pixel_blocks, float* to, int64_t room) {
  if (!pixel_blocks) return Store(result, to, room);
  if (HWY_LIKELY(room >= kLanes)) return StorePixels(kFloats, result, to);
  float joined[kLanes] = {};
  StorePixels(kFloats, result, joined);
  Store(Load(joined), to, room);
}

template <typename Step, bool kFold>
void Shuffle(const WeighedShuffles& table, const RowBatch& batch) {
  using Sum = typename Step::Sum;
  // Copies, which no store can alias.
  const RowBatch rows = batch;
  const int64_t outputs = table.outputs;
  const bool pixel_blocks = table.pixel_blocks;
  const int32_t* steps = table.steps.data();
  const int32_t* windows = table.windows.data();
  const auto* lanes = table.lanes.data<int32_t>();

  for (int64_t i = 0; i < outputs; i += pixel_blocks ? kLanes - kLanes / 4 : kLanes) {
    Sum sums[kRowsAtOnce];
    const auto take_step = [&]() SPOTTER_LAMBDA {
      Ints words[Step::kVectors];
      for (Ints& vector : words) vector = hn::Load(kInts, lanes), lanes += kLanes;
      for (int r = 0; r < kRowsAtOnce; ++r) {
        sums[r] = Step::Add(sums[r], rows.from[r].row, windows, words);
      }
      windows += CeilDiv(kLanes, WeighedShuffles::kBlockLanes);
    };
    for (Sum& sum : sums) sum = hn::Zero(hn::DFromV<Sum>());
    take_step();
    for (int32_t left = *steps++; left > 1; --left) take_step();

    constexpr int kResults = kFold ? kRowsAtOnce / 2 : kRowsAtOnce;
    Floats results[kResults];
    const auto weighed = [&](int r) SPOTTER_LAMBDA {
      return hn::Mul(AsFloats(sums[r]), Splat(rows.from[r].weight));
    };
    for (int r = 0; r < kResults; ++r) {
      results[r] = kFold ? hn::Add(weighed(2 * r), weighed(2 * r + 1)) : AsFloats(sums[r]);
    }
#pragma GCC unroll 4
    for (int r = 0; r < kResults; ++r) {
      StoreResult(results[r], pixel_blocks, static_cast<float*>(rows.to[r]) + i, outputs - i);
    }
  }
}

template <typename T>
RowShuffler ShufflerAs(bool one_channel) {
  const auto of = []<typename Step>(Step) {
    return RowShuffler{Step::kKind, Shuffle<Step, false>, Shuffle<Step, true>};
  };
  // NOLINTNEXTLINE(bugprone-branch-clone): the steps differ on the wider targets.
  return one_channel ? of(StepFor<T, true>()) : of(StepFor<T, false>());
}

template <typename T>
ResizeKernels KernelsAs(bool one_channel) {
  ResizeKernels kernels = {.lanes = kLanes,
                           .blend_to_floats = Blend<T, float>,
                           .blend_from_floats = Blend<float, T>,
                           .floats = ShufflerAs<float>(one_channel),
                           .blend_pixels = BlendPixels<T>};
  if constexpr (!std::is_same_v<T, Half>) kernels.elements = ShufflerAs<T>(one_channel);
#if HWY_TARGET != HWY_SCALAR
  kernels.halve = Halve<T>;
  kernels.move_bytes = MoveBytes;
#endif
  return kernels;
}

ResizeKernels Kernels(DataType type, bool one_channel) {
  return type == DataType::kU8    ? KernelsAs<uint8_t>(one_channel)
         : type == DataType::kF16 ? KernelsAs<Half>(one_channel)
                                  : KernelsAs<float>(one_channel);
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

ResizeKernels SelectResize(Isa isa, DataType type, bool one_channel) {
  return SPOTTER_FOR_ISA(isa, Kernels)(type, one_channel);
}

}  // namespace spotter::cpu::simd
#endif
