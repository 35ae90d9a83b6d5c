#include "kernels/cpu/simd/instance_norm.h"

#include <cstdint>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/instance_norm.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

// Several vectors side by side hide the latency of the sums. `last` is the width of the last one.
template <int64_t kVectors, typename T>
HWY_INLINE void MeasureStrip(const NormBlock& block, const T* input, int64_t column, int64_t last,
                             const ColumnMoments& moments) {
  const auto load = [&](int64_t row, int64_t v) SPOTTER_LAMBDA {
    return Load(input + row * block.input_pitch + column + v * kLanes,
                v + 1 == kVectors ? last : kLanes);
  };
  Floats origin[kVectors];
  Floats sum[kVectors];
  Floats squares[kVectors];
  for (int64_t v = 0; v < kVectors; ++v) {
    origin[v] = load(0, v);
    sum[v] = squares[v] = Splat(0);
  }
  for (int64_t row = 1; row < block.rows; ++row) {
    for (int64_t v = 0; v < kVectors; ++v) {
      const Floats difference = hn::Sub(load(row, v), origin[v]);
      sum[v] = hn::Add(sum[v], difference);
      squares[v] = hn::MulAdd(difference, difference, squares[v]);
    }
  }
  for (int64_t v = 0; v < kVectors; ++v) {
    Store(origin[v], moments.origin + column + v * kLanes);
    Store(sum[v], moments.sum + column + v * kLanes);
    Store(squares[v], moments.squares + column + v * kLanes);
  }
}

template <typename T>
void Measure(const NormBlock& block, const void* input, const ColumnMoments& moments) {
  const T* values = static_cast<const T*>(input) + block.input_offset;
  int64_t column = 0;
  for (; column + 4 * kLanes <= block.columns; column += 4 * kLanes) {
    MeasureStrip<4>(block, values, column, kLanes, moments);
  }
  ForEachVector(block.columns - column, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
    MeasureStrip<1>(block, values, column + i, n, moments);
  });
}

template <typename T>
void Apply(const NormBlock& shared_block, const ColumnMap& shared_map, const Activation& activation,
           const void* input, void* output) {
  // Copies, since a vector store may alias anything.
  const NormBlock block = shared_block;
  const ColumnMap map = shared_map;
  WithActivation(activation, [&](const auto& activate) SPOTTER_LAMBDA {
    for (int64_t row = 0; row < block.rows; ++row) {
      const T* from = static_cast<const T*>(input) + block.input_offset + row * block.input_pitch;
      T* to = static_cast<T*>(output) + block.output_offset + row * block.output_pitch;
      ForEachVector(block.columns, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
        const Floats centred = hn::Sub(Load(from + i, n), Load(map.mean + i));
        Store(activate(hn::MulAdd(centred, Load(map.scale + i), Load(map.shift + i))), to + i, n);
      });
    }
  });
}

template <typename T>
constexpr InstanceNormKernels kKernels = {Measure<T>, Apply<T>};

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

InstanceNormKernels SelectInstanceNorm(Isa isa, DataType type) {
  if (type == DataType::kF16) return SPOTTER_FOR_ISA(isa, kKernels<Half>);
  return SPOTTER_FOR_ISA(isa, kKernels<float>);
}

}  // namespace spotter::cpu::simd
#endif
