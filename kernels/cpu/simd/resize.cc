#include "kernels/cpu/simd/resize.h"

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/resize.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_INLINE void StoreTwo(Floats low, Floats high, T* to) {
  Store(low, to);
  Store(high, to + kLanes);
}

#if HWY_TARGET != HWY_SCALAR

using ShortTag = hn::Repartition<int16_t, FloatTag>;
using ByteTag = hn::Repartition<uint8_t, FloatTag>;

// Half the work of two stores, for values that fit 16 bits, as filtered bytes do.
HWY_INLINE void StoreTwo(Floats low, Floats high, uint8_t* to) {
  const ShortTag shorts;
  const hn::Rebind<uint8_t, ShortTag> bytes;
  // Adding this leaves the nearest whole number in the low bits.
  const Floats shifter = Splat(0x1.8p23f);
  const auto whole = hn::ConcatEven(shorts, hn::BitCast(shorts, hn::Add(high, shifter)),
                                    hn::BitCast(shorts, hn::Add(low, shifter)));
  hn::StoreU(hn::DemoteTo(bytes, whole), bytes, to);
}

#endif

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
    StoreTwo(sums[0], sums[1], to + i);
    StoreTwo(sums[2], sums[3], to + i + 2 * kLanes);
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

// One step of WeighedShuffles::OfFloats.
template <typename From>
class FloatStep {
 public:
  using Sum = Floats;
  static constexpr int64_t kWindows = 1;

  HWY_INLINE FloatStep(const int32_t* windows, const int32_t* lanes)
      : picks_(hn::SetTableIndices(kFloats, lanes)),
        weights_(hn::BitCast(kFloats, hn::LoadU(kInts, lanes + kLanes))),
        start_(*windows) {}

  HWY_INLINE Sum AddTo(Sum sum, const void* row) const {
    const Floats picked =
        hn::TableLookupLanes(Load(static_cast<const From*>(row) + start_), picks_);
    // A lane that sits this step out must not catch a neighbour's NaN or infinity.
    return hn::MulAdd(hn::IfThenZeroElse(hn::Eq(weights_, Splat(0)), picked), weights_, sum);
  }
  static HWY_INLINE Floats Finish(Sum sum) { return sum; }

 private:
  decltype(hn::SetTableIndices(kFloats, static_cast<const int32_t*>(nullptr))) picks_;
  Floats weights_;
  int64_t start_;
};

template <typename Step, typename To>
void Shuffle(const WeighedShuffles& table, const RowPairs& pairs) {
  using Sum = typename Step::Sum;
  const RowPairs rows = pairs;  // Stores cannot alias a copy.
  const int32_t* steps = table.steps.data();
  const int32_t* windows = table.windows.data();
  const int32_t* lanes = table.lanes.data();
  ForEachVector(table.outputs, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
    Sum sums[kRowsAtOnce];
    const auto take_step = [&]() SPOTTER_LAMBDA {
      const Step step(windows, lanes);
      for (int r = 0; r < kRowsAtOnce; ++r) sums[r] = step.AddTo(sums[r], rows.from[r]);
      windows += Step::kWindows;
      lanes += 2 * kLanes;
    };
    for (Sum& sum : sums) sum = hn::Zero(hn::DFromV<Sum>());
    take_step();
    for (int32_t left = *steps++; left > 1; --left) take_step();
    for (int r = 0; r < kRowsAtOnce; ++r) {
      Store(Step::Finish(sums[r]), static_cast<To*>(rows.to[r]) + i, n);
    }
  });
}

#if HWY_TARGET != HWY_SCALAR

// Fills a vector with windows of kShuffleBytes each.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadWindows(Tag tag, const uint8_t* row, const int32_t* starts) {
  constexpr int64_t kWindows = hn::MaxLanes(Tag()) / kShuffleBytes;
  if constexpr (kWindows == 1) {
    return hn::LoadU(tag, row + *starts);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, LoadWindows(half, row, starts + kWindows / 2),
                       LoadWindows(half, row, starts));
  }
}

// One step of WeighedShuffles::OfBytes.
class ByteStep {
 public:
  using Sum = Ints;
  static constexpr int64_t kWindows = kLanes / 4;

  HWY_INLINE ByteStep(const int32_t* windows, const int32_t* lanes)
      : picks_(hn::LoadU(kInts, lanes)),
        weights_(hn::LoadU(kInts, lanes + kLanes)),
        windows_(windows) {}

  HWY_INLINE Sum AddTo(Sum sum, const void* row) const {
    const ShortTag shorts;
    const auto bytes = LoadWindows(ByteTag(), static_cast<const uint8_t*>(row), windows_);
    const auto pairs = hn::TableLookupBytesOr0(bytes, hn::BitCast(ByteTag(), picks_));
    Ints rest = hn::Zero(kInts);
    const Ints products = hn::ReorderWidenMulAccumulate(
        kInts, hn::BitCast(shorts, pairs), hn::BitCast(shorts, weights_), hn::Zero(kInts), rest);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(products, rest));
  }
  static HWY_INLINE Floats Finish(Sum sum) { return hn::ConvertTo(kFloats, sum); }

 private:
  Ints picks_;
  Ints weights_;
  const int32_t* windows_;
};

void MoveBytes(std::span<const ByteMove> moves, const std::byte* from, std::byte* to) {
  const hn::FixedTag<uint8_t, kShuffleBytes> bytes;
  for (const ByteMove& move : moves) {
    const auto window = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from + move.from));
    hn::StoreU(hn::TableLookupBytes(window, hn::LoadU(bytes, move.picks.data())), bytes,
               reinterpret_cast<uint8_t*>(to + move.to));
  }
}

#endif

template <typename T>
ResizeKernels KernelsAs() {
  ResizeKernels kernels = {kLanes,
                           {Blend<T, float>, Shuffle<FloatStep<T>, float>},
                           {Blend<float, T>, Shuffle<FloatStep<float>, T>},
                           BlendPixels<T>};
#if HWY_TARGET != HWY_SCALAR
  kernels.shuffle_bytes = Shuffle<ByteStep, float>;
  kernels.move_bytes = MoveBytes;
#endif
  return kernels;
}

ResizeKernels Kernels(DataType type) {
  return type == DataType::kU8    ? KernelsAs<uint8_t>()
         : type == DataType::kF16 ? KernelsAs<Half>()
                                  : KernelsAs<float>();
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

ResizeKernels SelectResize(Isa isa, DataType type) { return SPOTTER_FOR_ISA(isa, Kernels)(type); }

}  // namespace spotter::cpu::simd
#endif
