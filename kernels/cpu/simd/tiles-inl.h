// The innermost loop of every convolution, dense or depthwise. Included once per target.
//
// An Arithmetic says what is multiplied:
//   kMaxVectors, kVectorStep  the widths of a tile, in vectors
//   kOneWordTaps              no tap is longer
//   Sum, Start(bias)          a vector of sums, and its first value; `bias` may be null
//   Weights(from)             a vector of weights
//   Input(from, v, columns)   what a pixel's vector v of sums meets them with
//   Add(input, weights, sum)
//   Arrange(sums)             brings a pixel's sums into the order of its channels
//   Result(sum)               for integers: the finished vector

#if defined(SPOTTER_SIMD_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPOTTER_SIMD_TILES_INL_H
#undef SPOTTER_SIMD_TILES_INL_H
#else
#define SPOTTER_SIMD_TILES_INL_H
#endif

#include <algorithm>

#include "kernels/cpu/simd/destination-inl.h"
#include "kernels/cpu/simd/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {

// With kTileRows, this leaves just enough registers for the operands.
inline constexpr int kWidestTile = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

// What all arithmetic with float sums shares.
struct FloatSums {
  static constexpr int kMaxVectors = kWidestTile;
  static constexpr int kVectorStep = 1;
  static constexpr bool kOneWordTaps = false;
  using Sum = Floats;

  static HWY_INLINE Sum Start(const float* bias) { return bias != nullptr ? Load(bias) : Splat(0); }
  static HWY_INLINE Floats Weights(const Word* from) {
    return Load(reinterpret_cast<const float*>(from));
  }
  static HWY_INLINE void Add(Floats a, Floats b, Sum& sum) { sum = hn::MulAdd(a, b, sum); }
  static HWY_INLINE void Arrange(Sum* /*sums*/, int /*count*/) {}
};

#if HWY_TARGET == HWY_AVX3
// Adds to each lane the products of its two BF16 pairs. As assembly it needs no target of its own:
// HasBfloatDot guards its use.
HWY_INLINE void AddBfloatDot(Floats a, Floats b, Floats& sum) {
  // Given `sum` itself, GCC would keep the whole array of sums in memory.
  __m512 total = sum.raw;
  asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a.raw), "v"(b.raw));
  sum.raw = total;
}
#endif

// Adds one tap of each of a tile's pixels. Returns the next tap's weights.
template <typename Arithmetic, int kRows, int kVectors>
HWY_INLINE const Word* AddTap(const std::byte* tap, int64_t step, int64_t length, int64_t columns,
                              const Word* weights,
                              typename Arithmetic::Sum (&sums)[kRows][kVectors]) {
  // One register reaches three pixels, as itself plus none, one or two steps.
  const std::byte* threes[CeilDiv(kRows, 3)];
  SPOTTER_UNROLL
  for (const std::byte*& three : threes) three = std::exchange(tap, Opaque(tap + 3 * step));
  const Word* const end = weights + length * kVectors * kLanes;
  do {
    decltype(Arithmetic::Weights(weights)) factors[kVectors];
    SPOTTER_UNROLL
    for (int v = 0; v < kVectors; ++v) factors[v] = Arithmetic::Weights(weights + v * kLanes);
    SPOTTER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const std::byte* pixel = threes[r / 3] + r % 3 * step;
      SPOTTER_UNROLL
      for (int v = 0; v < kVectors; ++v)
        Arithmetic::Add(Arithmetic::Input(pixel, v, columns), factors[v], sums[r][v]);
    }
    SPOTTER_UNROLL
    for (const std::byte*& three : threes) three = Opaque(three + sizeof(Word));
    weights += kVectors * kLanes;
  } while (!Arithmetic::kOneWordTaps && weights != end);
  return weights;
}

// Likewise for three one-word taps that lie a pixel's step apart, so that each input is loaded once
// for up to three pixels.
template <typename Arithmetic, int kRows, int kVectors>
HWY_INLINE const Word* AddThreeTaps(const std::byte* tap, int64_t step, int64_t columns,
                                    const Word* weights, Floats (&sums)[kRows][kVectors]) {
  constexpr int kStep = Arithmetic::kVectorStep;
  ForEachConstant<kVectors / kStep>([&](auto load) SPOTTER_LAMBDA {
    constexpr int kFirst = load * kStep;
    Floats factors[3][kStep];
    SPOTTER_UNROLL
    for (int i = 0; i < 3 * kStep; ++i) {
      factors[i / kStep][i % kStep] =
          Arithmetic::Weights(weights + (i / kStep * kVectors + kFirst + i % kStep) * kLanes);
    }
    const std::byte* three = Opaque(tap);
    ForEachConstant<kRows + 2>([&](auto x) SPOTTER_LAMBDA {
      if (x % 3 == 0 && x > 0) three = Opaque(three + 3 * step);
      const Floats input = Arithmetic::Input(three + x % 3 * step, kFirst, columns);
      SPOTTER_UNROLL
      for (int i = 0; i < 3 * kStep; ++i) {
        const int row = x - i / kStep;
        if (row >= 0 && row < kRows)
          Arithmetic::Add(input, factors[i / kStep][i % kStep], sums[row][kFirst + i % kStep]);
      }
    });
  });
  return weights + kLanes * kVectors * 3;
}

// Does `tiles` tiles of each line, from its pixel `first` on, for the panel at `column`.
template <typename Arithmetic, int kRows, int kVectors>
HWY_NOINLINE void MultiplyTiles(const GemmJob& job, int64_t first, int64_t tiles, int64_t column) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const Block& block = job.block;
  const int64_t step = block.input.step;
  const int64_t columns = std::min(job.columns - column, kWidth);
  const Word* const panel = job.weights + column * job.depth + block.taps.weight_row * kWidth;
  const float* const bias = job.to.bias != nullptr ? job.to.bias + column : nullptr;
  for (int64_t line = 0; line < block.lines; ++line) {
    const std::byte* input = job.input + block.input.At(line, first);
    int64_t pixel = block.pixels.At(line, first);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      // On Arm, GCC cannot inline a vector's constructor into a struct's. Braces do without it.
      typename Arithmetic::Sum sums[kRows][kVectors] = {};
      SPOTTER_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const auto start = Arithmetic::Start(bias != nullptr ? bias + v * kLanes : nullptr);
        SPOTTER_UNROLL
        for (int r = 0; r < kRows; ++r) sums[r][v] = start;
      }
      const std::byte* first_tap = input;
      const Word* first_weights = panel;
      for (int64_t down = block.taps.down; down > 0; --down) {
        const std::byte* tap = Opaque(first_tap);
        const Word* weights = Opaque(first_weights);
        int64_t across = block.taps.across;
        if constexpr (Arithmetic::kOneWordTaps) {
          for (; across >= 3 && job.walk.input_across == step; across -= 3, tap += 3 * step)
            weights = AddThreeTaps<Arithmetic>(tap, step, columns, weights, sums);
        }
        for (; across > 0; --across, tap += job.walk.input_across)
          weights = AddTap<Arithmetic>(tap, step, block.taps.length, columns, weights, sums);
        first_tap += job.walk.input_down;
        first_weights += job.walk.weights_down * kWidth;
      }

      const auto each_pixel = [&](auto* start, int64_t pitch, const auto& visit) SPOTTER_LAMBDA {
        auto* address = start + pixel * pitch;
        const int64_t bytes = block.pixels.step * pitch;
        ForEachConstant<kRows>([&](auto r) SPOTTER_LAMBDA {
          visit(r, address);
          address = Opaque(address + bytes);
        });
      };
      if constexpr (std::is_same_v<typename Arithmetic::Sum, Floats>) {
        ForEachConstant<kRows>([&](auto r)
                                   SPOTTER_LAMBDA { Arithmetic::Arrange(sums[r], kVectors); });
        Deliver(job.to, sums, column, columns - (kVectors - 1) * kLanes, each_pixel);
      } else {
        each_pixel(job.to.output, job.to.pitch, [&](auto r, std::byte* address) SPOTTER_LAMBDA {
          SPOTTER_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            hn::StoreU(Arithmetic::Result(sums[r][v]), kInts,
                       reinterpret_cast<int32_t*>(address) + column + v * kLanes);
          }
        });
      }
      input += kRows * step;
      pixel += kRows * block.pixels.step;
    }
  }
}

// Panels of up to this many vectors leave registers for twice the rows.
template <typename Arithmetic>
constexpr int kNarrowVectors = kWidestTile / 2 * sizeof(Floats) / sizeof(typename Arithmetic::Sum);

template <typename Arithmetic, int kVectors>
void MultiplyPanel(const GemmJob& job, int64_t column) {
  constexpr int kFewer = kVectors - Arithmetic::kVectorStep;
  if constexpr (kFewer > 0) {
    if (std::min(job.columns - column, job.panel_width) <= kFewer * kLanes)
      return MultiplyPanel<Arithmetic, kFewer>(job, column);
  }
  // The last two tiles share their rows evenly, since few sums would wait for each other.
  const int64_t count = job.block.count;
  const int64_t spare = count % kTileRows;
  const int64_t whole = count - spare - (spare > 0 && spare < 4 && count > spare ? kTileRows : 0);
  int64_t done = 0;
  if constexpr (kVectors <= kNarrowVectors<Arithmetic>) {
    const int64_t tiles = whole / kNarrowTileRows;
    if (tiles > 0) MultiplyTiles<Arithmetic, kNarrowTileRows, kVectors>(job, 0, tiles, column);
    done = tiles * kNarrowTileRows;
  }
  if (done < whole)
    MultiplyTiles<Arithmetic, kTileRows, kVectors>(job, done, (whole - done) / kTileRows, column);
  static_assert(kTileRows == 6);
  static constexpr void (*kShort[])(const GemmJob&, int64_t, int64_t, int64_t) = {
      MultiplyTiles<Arithmetic, 1, kVectors>, MultiplyTiles<Arithmetic, 2, kVectors>,
      MultiplyTiles<Arithmetic, 3, kVectors>, MultiplyTiles<Arithmetic, 4, kVectors>,
      MultiplyTiles<Arithmetic, 5, kVectors>};
  const int64_t left = count - whole;
  const int64_t half = left > kTileRows ? left / 2 : 0;
  if (half > 0) kShort[half - 1](job, whole, 1, column);
  if (left > 0) kShort[left - half - 1](job, whole + half, 1, column);
}

template <typename Arithmetic>
void Multiply(const GemmJob& job) {
  for (int64_t column = 0; column < job.columns; column += job.panel_width)
    MultiplyPanel<Arithmetic, Arithmetic::kMaxVectors>(job, column);
}

template <typename Arithmetic>
constexpr GemmKernel kKernel = {.multiply = Multiply<Arithmetic>,
                                .lanes = kLanes * Arithmetic::kVectorStep,
                                .panel_width = kLanes * Arithmetic::kMaxVectors,
                                .narrow_width = kLanes * kNarrowVectors<Arithmetic>};

}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
