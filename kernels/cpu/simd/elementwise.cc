#include "kernels/cpu/simd/elementwise.h"

#include <algorithm>

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/elementwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace spotter::cpu::simd::HWY_NAMESPACE {
namespace {

using Sheet = Elementwise::Sheet;

// Out of line, since every loop below would otherwise hold several unrolled copies.
template <typename Reals>
HWY_NOINLINE Floats Gather(Reals reals, const void* from, int64_t offset, int64_t stride,
                           int64_t count) {
  typename Reals::Stored lanes[kLanes] = {};
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i)
    lanes[i] = static_cast<const typename Reals::Stored*>(from)[offset + i * stride];
  return reals.Read(lanes, 0, kLanes);
}

template <typename Reals>
HWY_NOINLINE void Scatter(Reals reals, Floats values, void* to, int64_t offset, int64_t stride,
                          int64_t count) {
  typename Reals::Stored lanes[kLanes];
  reals.Write(values, lanes, 0, kLanes);
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i)
    static_cast<typename Reals::Stored*>(to)[offset + i * stride] = lanes[i];
}

template <typename Reals>
HWY_INLINE Floats ReadStrided(const Reals& reals, const void* from, int64_t offset, int64_t stride,
                              int64_t count) {
  if (HWY_LIKELY(stride == 1)) return reals.Read(from, offset, count);
  if (std::is_same_v<Reals, StoredFloats> && stride == 0)
    return Splat(static_cast<const float*>(from)[offset]);
  return Gather(reals, from, offset, stride, count);
}

template <typename Reals>
HWY_INLINE void WriteStrided(const Reals& reals, Floats values, void* to, int64_t offset,
                             int64_t stride, int64_t count) {
  if (HWY_LIKELY(stride == 1)) return reals.Write(values, to, offset, count);
  Scatter(reals, values, to, offset, stride, count);
}

// output = map(a, read_b), where read_b() gives the vector of b.
template <typename In, typename Out, typename Map>
HWY_INLINE void MapVectors(const Sheet sheet, const In& in, const In& in_b, const Out& out,
                           const Map& map) {
  const Elementwise::Loop rows = sheet.rows;
  const Elementwise::Loop step = sheet.columns;
  for (int64_t row = 0; row < rows.count; ++row) {
    ForEachVector(step.count, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
      const Floats a = ReadStrided(in, sheet.a, row * rows.a + i * step.a, step.a, n);
      const auto read_b = [&]() SPOTTER_LAMBDA {
        return ReadStrided(in_b, sheet.b, row * rows.b + i * step.b, step.b, n);
      };
      WriteStrided(out, map(a, read_b), sheet.output, row * rows.output + i * step.output,
                   step.output, n);
    });
  }
}

HWY_INLINE Floats Apply(ElementwiseOp op, Floats a, Floats b) {
  using enum ElementwiseOp;
  if (op == kAdd) return hn::Add(a, b);
  if (op == kMultiply) return hn::Mul(a, b);
  if (op == kSubtract) return hn::Sub(a, b);
  if (op == kDivide) return hn::Div(a, b);
  if (op == kPRelu) return hn::IfThenElse(hn::Lt(a, Splat(0)), hn::Mul(a, b), a);
  return op == kMin ? MinOrNan(a, b) : MaxOrNan(a, b);
}

// The branches inside the loop always go the same way, and memory sets the pace.
HWY_NOINLINE void Compute(const ElementwiseDesc& desc, const Sheet& sheet) {
  const ElementwiseOp op = desc.op;
  WithActivation(desc.activation, [&](const auto& activate) SPOTTER_LAMBDA {
    MapVectors(sheet, StoredFloats(), StoredFloats(), StoredFloats(),
               [&](Floats a, const auto& read_b) SPOTTER_LAMBDA {
                 return activate(op == ElementwiseOp::kCopy ? a : Apply(op, a, read_b()));
               });
  });
}

HWY_NOINLINE void Recode(const Strided& from, const Strided& to, const Sheet& sheet) {
  WithReals(from.type, from.quantization, [&](const auto& in) SPOTTER_LAMBDA {
    WithReals(to.type, to.quantization, [&](const auto& out) SPOTTER_LAMBDA {
      MapVectors(sheet, in, in, out, [](Floats a, const auto&) SPOTTER_LAMBDA { return a; });
    });
  });
}

template <typename Reals>
HWY_NOINLINE void ComputeAs(ElementwiseOp op, const Sheet& sheet, Reals a, Reals b, Reals output) {
  MapVectors(sheet, a, b, output,
             [&](Floats x, const auto& read_b) SPOTTER_LAMBDA { return Apply(op, x, read_b()); });
}

// But for the commonest cases, the operands pass through dense floats in L1, so that the
// activations are compiled only once.
void ComputeStored(const ElementwiseDesc& desc, const Sheet& sheet) {
  if (desc.activation == Activation{}) {
    if (desc.op == ElementwiseOp::kCopy) return Recode(desc.a, desc.output, sheet);
    const auto all_are = [&](DataType type) {
      return desc.a.type == type && desc.b.type == type && desc.output.type == type;
    };
    const auto codes = [](const Strided& operand) {
      return StoredCodes{operand.quantization.scale, operand.quantization.zero};
    };
    if (all_are(DataType::kQAsymm8))
      return ComputeAs(desc.op, sheet, codes(desc.a), codes(desc.b), codes(desc.output));
    if (kComputesOnBfloats && all_are(DataType::kBF16))
      return ComputeAs<StoredAs<BfloatIfComputed>>(desc.op, sheet, {}, {}, {});
  }
  alignas(64) float a[kSheetSize];
  alignas(64) float b[kSheetSize];
  const Strided floats = {DataType::kF32};
  const Elementwise::Loop rows = sheet.rows;
  const Elementwise::Loop columns = sheet.columns;
  const int64_t width = columns.count;
  Recode(desc.a, floats,
         {{rows.count, rows.a, 0, width}, {width, columns.a, 0, 1}, sheet.a, {}, a});
  if (desc.op != ElementwiseOp::kCopy) {
    Recode(desc.b, floats,
           {{rows.count, rows.b, 0, width}, {width, columns.b, 0, 1}, sheet.b, {}, b});
  }
  Compute(desc, {{}, {rows.count * width, 1, 1, 1}, a, b, a});
  Recode(floats, desc.output,
         {{rows.count, width, 0, rows.output}, {width, 1, 0, columns.output}, a, {}, sheet.output});
}

// The sum of coefficients[i] * x^(2i + 1).
template <size_t kTerms>
HWY_INLINE Floats OddSeries(Floats x, const float (&coefficients)[kTerms]) {
  Floats sum = Splat(coefficients[kTerms - 1]);
  for (size_t i = kTerms - 1; i-- > 0;)
    sum = hn::MulAdd(sum, hn::Mul(x, x), Splat(coefficients[i]));
  return hn::Mul(sum, x);
}

// Of the form sign(x) * (1 - tail). Near 0 that would cancel, and the Taylor series takes over.
HWY_INLINE Floats Saturating(Floats x, Floats tail, const float (&series)[4]) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(0.2f)), OddSeries(x, series),
                        hn::CopySign(hn::Sub(Splat(1), tail), x));
}

HWY_INLINE Floats ApplyFunction(ElementwiseOp op, Floats x) {
  using enum ElementwiseOp;
  if (op == kSqrt) return hn::Sqrt(x);
  if (op == kErf)
    return Saturating(x, ErfTail(x), {1.12837917f, -0.37612639f, 0.11283792f, -0.02686617f});
  if (op == kTanh) {
    return Saturating(x, TimesSigmoid(Splat(2), hn::Mul(hn::Abs(x), Splat(-2))),
                      {1, -1.0f / 3, 2.0f / 15, -17.0f / 315});
  }
  if (op == kExp) {
    // Squaring reaches the overflow and the underflow that Exp stops short of.
    const Floats root = Exp(hn::Mul(x, Splat(0.5f)));
    return hn::Mul(root, root);
  }
  // log(1 + e) is 2 atanh(e / (2 + e)), whose argument is at most 1/3 here.
  const Floats e = Exp(hn::Neg(hn::Abs(x)));
  return hn::Add(MaxOrNan(x, Splat(0)),
                 OddSeries(hn::Div(e, hn::Add(e, Splat(2))),
                           {2, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9, 2.0f / 11, 2.0f / 13}));
}

void Function(const ElementwiseDesc& desc, const Sheet& sheet) {
  const ElementwiseOp op = desc.op;
  MapVectors(sheet, StoredFloats(), StoredFloats(), StoredFloats(),
             [&](Floats a, const auto&) SPOTTER_LAMBDA { return ApplyFunction(op, a); });
}

template <typename Use>
HWY_INLINE void WithFloatPointers(const ElementwiseDesc& desc, const Sheet& sheet, const Use& use) {
  const auto with_short = [&]<typename Short>(Short) SPOTTER_LAMBDA {
    const auto* input = static_cast<const Short*>(sheet.a);
    auto* output = static_cast<Short*>(sheet.output);
    if (desc.a.type == DataType::kF32) return use(static_cast<const float*>(sheet.a), output);
    if (desc.output.type == DataType::kF32) return use(input, static_cast<float*>(sheet.output));
    return use(input, output);
  };
  if (SizeOf(desc.a.type) == 1)
    return use(static_cast<const uint8_t*>(sheet.a), static_cast<uint8_t*>(sheet.output));
  const DataType other = desc.a.type == DataType::kF32 ? desc.output.type : desc.a.type;
  if (other == DataType::kF16) return with_short(Half());
  if (other == DataType::kBF16) return with_short(Bfloat());
  use(static_cast<const float*>(sheet.a), static_cast<float*>(sheet.output));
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
// Out of line, so that all pairs of types share it.
HWY_NOINLINE void TransposeSquare([[maybe_unused]] Floats (&square)[kLanes]) {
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
    // Three planes into pixels is how a picture comes in, and two is how ShuffleNet mixes its
    // halves. Either would leave most of a square empty.
    const int64_t planes = columns.count;
    for (; (planes == 2 || planes == 3) && rows.output == planes && row < rows.count;
         row += kLanes) {
      const int64_t count = std::min(rows.count - row, kLanes);
      const auto plane = [&](int64_t i)
                             SPOTTER_LAMBDA { return Load(input + row + i * columns.a, count); };
      if constexpr (std::is_same_v<decltype(output), float*>) {
        if (planes == 3 && count == kLanes) {
          hn::StoreInterleaved3(plane(0), plane(1), plane(2), kFloats, output + planes * row);
          continue;
        }
      }
      float mixed[3 * kLanes];
      if (planes == 2) hn::StoreInterleaved2(plane(0), plane(1), kFloats, mixed);
      if (planes == 3) hn::StoreInterleaved3(plane(0), plane(1), plane(2), kFloats, mixed);
      ForEachVector(planes * count, [&](int64_t i, int64_t n) SPOTTER_LAMBDA {
        Store(Load(mixed + i), output + planes * row + i, n);
      });
    }
    for (; row < rows.count; row += kLanes) {
      const int64_t height = std::min(kLanes, rows.count - row);
      ForEachVector(columns.count, [&](int64_t column, int64_t width) SPOTTER_LAMBDA {
        Floats square[kLanes];
#pragma GCC unroll 1
        for (int64_t i = 0; i < kLanes; ++i) {
          square[i] = i < width ? Load(input + (column + i) * columns.a + row, height) : Splat(0);
        }
        TransposeSquare(square);
#pragma GCC unroll 1
        for (int64_t i = 0; i < height; ++i)
          Store(square[i], output + (row + i) * rows.output + column, width);
      });
    }
  });
}

constexpr ElementwiseKernels kKernels = {Compute, ComputeStored, Function, Copy, Transpose};

}  // namespace
}  // namespace spotter::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace spotter::cpu::simd {

ElementwiseKernels SelectElementwise(Isa isa) { return SPOTTER_FOR_ISA(isa, kKernels); }

}  // namespace spotter::cpu::simd
#endif
