#include "kernels/cpu/simd/winograd.h"

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/winograd.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/destination-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

template <int kSize>
struct Line {
  Floats at[kSize];
};

HWY_INLINE Floats AddScaled(Floats base, float factor, Floats x) {
  return hn::MulAdd(Splat(factor), x, base);
}
HWY_INLINE Floats Scaled(float factor, Floats x) { return hn::Mul(Splat(factor), x); }

// The one-dimensional transforms G, B^T and A^T of F(m, 3) (Lavin and Gray, 2015).
template <int kM>
struct Transforms;

// Interpolates at 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
  static HWY_INLINE Line<4> Weights(const Line<3>& line) {
    const auto& g = line.at;
    const Floats ends = Scaled(0.5f, hn::Add(g[0], g[2]));
    return {g[0], AddScaled(ends, 0.5f, g[1]), AddScaled(ends, -0.5f, g[1]), g[2]};
  }
  static HWY_INLINE Line<4> Input(const Line<4>& line) {
    const auto& d = line.at;
    return {hn::Sub(d[0], d[2]), hn::Add(d[1], d[2]), hn::Sub(d[2], d[1]), hn::Sub(d[3], d[1])};
  }
  static HWY_INLINE Line<2> Output(const Line<4>& line) {
    const auto& s = line.at;
    return {hn::Add(s[0], hn::Add(s[1], s[2])), hn::Add(hn::Sub(s[1], s[2]), s[3])};
  }
};

// Interpolates at 0, a, -a, b, -b and infinity. The usual a = 1, b = 2 lose two bits more.
template <>
struct Transforms<4> {
  static constexpr float kA = 0.75f;
  static constexpr float kB = 1.5f;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  static HWY_INLINE Line<6> Weights(const Line<3>& line) {
    const auto& g = line.at;
    const auto at = [&](float x, float other_squared) SPOTTER_LAMBDA {
      const Floats value = AddScaled(AddScaled(g[0], x, g[1]), x * x, g[2]);
      return hn::Div(value, Splat(2 * x * x * (x * x - other_squared)));
    };
    return {hn::Div(g[0], Splat(kA2 * kB2)),
            at(kA, kB2),
            at(-kA, kB2),
            at(kB, kA2),
            at(-kB, kA2),
            g[2]};
  }
  static HWY_INLINE Line<6> Input(const Line<6>& line) {
    const auto& d = line.at;
    const Floats even_a = AddScaled(d[4], -kB2, d[2]);
    const Floats odd_a = AddScaled(d[3], -kB2, d[1]);
    const Floats even_b = AddScaled(d[4], -kA2, d[2]);
    const Floats odd_b = AddScaled(d[3], -kA2, d[1]);
    return {AddScaled(AddScaled(d[4], -kA2 - kB2, d[2]), kA2 * kB2, d[0]),
            AddScaled(even_a, kA, odd_a),
            AddScaled(even_a, -kA, odd_a),
            AddScaled(even_b, kB, odd_b),
            AddScaled(even_b, -kB, odd_b),
            AddScaled(AddScaled(d[5], -kA2 - kB2, d[3]), kA2 * kB2, d[1])};
  }
  static HWY_INLINE Line<4> Output(const Line<6>& line) {
    const auto& s = line.at;
    const Floats even_a = hn::Add(s[1], s[2]);
    const Floats odd_a = hn::Sub(s[1], s[2]);
    const Floats even_b = hn::Add(s[3], s[4]);
    const Floats odd_b = hn::Sub(s[3], s[4]);
    return {hn::Add(s[0], hn::Add(even_a, even_b)), AddScaled(Scaled(kA, odd_a), kB, odd_b),
            AddScaled(Scaled(kA2, even_a), kB2, even_b),
            AddScaled(AddScaled(s[5], kA2 * kA, odd_a), kB2 * kB, odd_b)};
  }
};

// Applies kTransform down the columns and then along the rows of a square.
// get(row, column) gives the input, and put(row, line) takes the output.
template <int kIn, int kOut, Line<kOut> (*kTransform)(const Line<kIn>&), typename Get, typename Put>
HWY_INLINE void TransformSquare(const Get& get, const Put& put) {
  // On Arm, GCC cannot inline a vector's constructor into Line's own. Braces do without that one.
  Line<kIn> rows[kOut] = {};
  SPOTTER_UNROLL
  for (int j = 0; j < kIn; ++j) {
    Line<kIn> column = {};
    SPOTTER_UNROLL
    for (int i = 0; i < kIn; ++i) column.at[i] = get(i, j);
    const Line<kOut> transformed = kTransform(column);
    SPOTTER_UNROLL
    for (int i = 0; i < kOut; ++i) rows[i].at[j] = transformed.at[i];
  }
  SPOTTER_UNROLL
  for (int i = 0; i < kOut; ++i) put(i, kTransform(rows[i]));
}

template <int kM>
void TransformWeights(const float* taps, int64_t count, float* positions) {
  for (int64_t at = 0; at < count; at += kLanes) {
    TransformSquare<3, kM + 2, Transforms<kM>::Weights>(
        [&](int64_t i, int j) SPOTTER_LAMBDA { return Load(taps + (i * 3 + j) * count + at); },
        [&](int i, const Line<kM + 2>& line) SPOTTER_LAMBDA {
          for (int j = 0; j < kM + 2; ++j)
            Store(line.at[j], positions + (i * (kM + 2) + j) * count + at);
        });
  }
}

template <int kM, typename In, typename Out>
void TransformInput(const InputCells& given) {
  constexpr int kSide = kM + 2;
  const InputCells cells = given;  // A vector store may alias anything else.
  // A row of padding is one pixel, over and over.
  const std::byte* rows[kSide];
  int64_t pitches[kSide];
  for (int i = 0; i < kSide; ++i) {
    const int64_t y = cells.top + i;
    const bool real = y >= 0 && y < cells.size.height;
    rows[i] = real ? cells.picture + y * cells.size.width * cells.pitch : cells.zeros;
    pitches[i] = real ? cells.pitch : 0;
  }
  for (int64_t cell = 0; cell < cells.count; ++cell) {
    const std::byte* pixels[kSide][kSide];
    SPOTTER_UNROLL
    for (int j = 0; j < kSide; ++j) {
      const int64_t x = cells.left + cell * kM + j;
      if (x >= 0 && x < cells.size.width) {
        SPOTTER_UNROLL
        for (int i = 0; i < kSide; ++i) pixels[i][j] = rows[i] + x * pitches[i];
      } else {
        SPOTTER_UNROLL
        for (int i = 0; i < kSide; ++i) pixels[i][j] = cells.zeros;
      }
    }
    ForEachVector(cells.channels, [&](int64_t c, int64_t n) SPOTTER_LAMBDA {
      std::byte* to = cells.output + cell * cells.cell_pitch + c * sizeof(Out);
      TransformSquare<kSide, kSide, Transforms<kM>::Input>(
          [&](int i, int j)
              SPOTTER_LAMBDA { return Load(reinterpret_cast<const In*>(pixels[i][j]) + c, n); },
          [&](int /*i*/, const Line<kSide>& line) SPOTTER_LAMBDA {
            SPOTTER_UNROLL
            for (const Floats value : line.at) {
              Store(value, reinterpret_cast<Out*>(to));
              to = Opaque(to + cells.position_pitch);
            }
          });
    });
  }
}

template <int kM>
void TransformOutput(const CellSums& sums, const Destination& to) {
  constexpr int kSide = kM + 2;
  const int64_t position_pitch = sums.position_pitch;
  const float* values = sums.values;
  for (const OutputCell cell : sums.cells) {
    const auto each_pixel = [&](auto* start, int64_t pitch, const auto& visit) SPOTTER_LAMBDA {
      ForEachConstant<kM>([&](auto y) SPOTTER_LAMBDA {
        if (y > 0 && y >= cell.rows) return;
        auto* row = start + (cell.first_pixel + y * cell.row_pitch) * pitch;
        ForEachConstant<kM>([&](auto x) SPOTTER_LAMBDA {
          if (x == 0 || x < cell.columns)
            visit(std::integral_constant<int, y * kM + x>(), row + x * pitch);
        });
      });
    };
    for (int64_t c = 0; c < sums.channels; c += kLanes) {
      const Floats bias = to.bias != nullptr ? Load(to.bias + c) : Splat(0);
      Floats pixels[kM * kM][1];
      const float* from = Opaque(values + c);
      TransformSquare<kSide, kM, Transforms<kM>::Output>(
          [&](int i, int j)
              SPOTTER_LAMBDA { return Load(from + (i * kSide + j) * position_pitch); },
          [&](int i, const Line<kM>& line) SPOTTER_LAMBDA {
            SPOTTER_UNROLL
            for (int j = 0; j < kM; ++j) pixels[i * kM + j][0] = hn::Add(line.at[j], bias);
          });
      Deliver(to, pixels, c, std::min(sums.channels - c, kLanes), each_pixel);
    }
    values += sums.cell_pitch;
  }
}

template <int kM, typename In>
WinogradKernels KernelsFrom(DataType transformed) {
  return {TransformWeights<kM>,
          transformed == DataType::kBF16 ? TransformInput<kM, In, BfloatIfComputed>
                                         : TransformInput<kM, In, float>,
          TransformOutput<kM>};
}

WinogradKernels KernelsFor(int m, DataType input, DataType transformed) {
  if (input == DataType::kBF16)
    return m == 2 ? KernelsFrom<2, BfloatIfComputed>(transformed)
                  : KernelsFrom<4, BfloatIfComputed>(transformed);
  return m == 2 ? KernelsFrom<2, float>(transformed) : KernelsFrom<4, float>(transformed);
}

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

WinogradKernels SelectWinograd(Isa isa, int m, DataType input, DataType transformed) {
  return SPOTTER_FOR_ISA(isa, KernelsFor)(m, input, transformed);
}

}  // namespace spotter::cpu::simd
#endif
