#include "kernels/cpu/simd/elementwise.h"

#include <algorithm>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/elementwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

using Sheet = Elementwise::Sheet;

HWY_INLINE Floats LoadStrided(const float* from, int64_t stride, int64_t count) {
  if (HWY_LIKELY(stride == 1)) return Load(from, count);
  if (stride == 0) return Splat(*from);
  float lanes[kLanes] = {};
  for (int64_t i = 0; i < count; ++i) lanes[i] = from[i * stride];
  return Load(lanes);
}

HWY_INLINE void StoreStrided(Floats values, float* to, int64_t stride, int64_t count) {
  if (HWY_LIKELY(stride == 1)) return Store(values, to, count);
  float lanes[kLanes];
  Store(values, lanes);
  for (int64_t i = 0; i < count; ++i) to[i * stride] = lanes[i];
}

HWY_INLINE Floats Apply(ElementwiseOp op, Floats a, Floats b) {
  if (op == ElementwiseOp::kAdd) return hn::Add(a, b);
  if (op == ElementwiseOp::kMultiply) return hn::Mul(a, b);
  return op == ElementwiseOp::kSubtract ? hn::Sub(a, b) : hn::Div(a, b);
}

// The branches inside the loop always go the same way, and memory sets the pace.
void Compute(const ElementwiseDesc& desc, const Sheet& sheet) {
  const ElementwiseOp op = desc.op;
  const Elementwise::Loop step = sheet.columns;
  WithActivation(desc.activation, [&](const auto& activate) SPOTTER_LAMBDA {
    for (int64_t row = 0; row < sheet.rows.count; ++row) {
      const float* a = static_cast<const float*>(sheet.a) + row * sheet.rows.a;
      const float* b = static_cast<const float*>(sheet.b) + row * sheet.rows.b;
      float* output = static_cast<float*>(sheet.output) + row * sheet.rows.output;
      ForEachVector(step.count, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
        Floats value = LoadStrided(a + i * step.a, step.a, n);
        if (op != ElementwiseOp::kCopy)
          value = Apply(op, value, LoadStrided(b + i * step.b, step.b, n));
        StoreStrided(activate(value), output + i * step.output, step.output, n);
      });
    }
  });
}

template <typename Use>
HWY_INLINE void WithFloatPointers(const ElementwiseDesc& desc, const Sheet& sheet, const Use& use) {
  const auto with_input = [&](const auto* input) SPOTTER_LAMBDA {
    if (desc.output.type == DataType::kF32) return use(input, static_cast<float*>(sheet.output));
    return use(input, static_cast<Half*>(sheet.output));
  };
  if (desc.a.type == DataType::kF32) return with_input(static_cast<const float*>(sheet.a));
  return with_input(static_cast<const Half*>(sheet.a));
}

void Copy(const ElementwiseDesc& desc, const Sheet& sheet) {
  const Elementwise::Loop rows = sheet.rows;
  const int64_t columns = sheet.columns.count;
  WithFloatPointers(desc, sheet, [&](const auto* input, auto* output) SPOTTER_LAMBDA {
    for (int64_t row = 0; row < rows.count; ++row) {
      ForEachVector(columns, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
        Store(Load(input + row * rows.a + i, n), output + row * rows.output + i, n);
      });
    }
  });
}

// Transposes a square of vectors: log2(kLanes) rounds of splitting even lanes from odd ones.
HWY_INLINE void TransposeSquare([[maybe_unused]] Floats (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  for (int64_t round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
    }
    for (int64_t i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

void Transpose(const ElementwiseDesc& desc, const Sheet& sheet) {
  const Elementwise::Loop rows = sheet.rows;
  const Elementwise::Loop columns = sheet.columns;
  WithFloatPointers(desc, sheet, [&](const auto* input, auto* output) SPOTTER_LAMBDA {
    int64_t row = 0;
    // Three planes into pixels is how a picture comes in, and would leave most of a square empty.
    if constexpr (std::is_same_v<decltype(output), float*>) {
      for (; columns.count == 3 && rows.output == 3 && row + kLanes <= rows.count; row += kLanes) {
        const auto* red = input + row;
        hn::StoreInterleaved3(Load(red), Load(red + columns.a), Load(red + 2 * columns.a), kFloats,
                              output + 3 * row);
      }
    }
    for (; row < rows.count; row += kLanes) {
      const int64_t height = std::min(kLanes, rows.count - row);
      ForEachVector(columns.count, [&](int64_t column, int64_t width) SPOTTER_LAMBDA {
        Floats square[kLanes];
        for (int64_t i = 0; i < kLanes; ++i) {
          square[i] = i < width ? Load(input + (column + i) * columns.a + row, height) : Splat(0);
        }
        TransposeSquare(square);
        for (int64_t i = 0; i < height; ++i)
          Store(square[i], output + (row + i) * rows.output + column, width);
      });
    }
  });
}

constexpr ElementwiseKernels kKernels = {Compute, Copy, Transpose};

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

ElementwiseKernels SelectElementwise(Isa isa) { return SPOTTER_FOR_ISA(isa, kKernels); }

}  // namespace spotter::cpu::simd
#endif
