#include "kernels/cpu/elementwise.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cpu/simd/elementwise.h"
#include "kernels/element_type.h"

namespace spotter::cpu {
namespace {

using Loop = Elementwise::Loop;
using Sheet = Elementwise::Sheet;

// Elements in one task: small enough that the lines of a transposition stay in L1.
constexpr int64_t kSheetSize = 4096;
constexpr int64_t kTransposedSide = 64;

// Orders the loops so that the output is written in sequence, and merges those that every operand
// walks as one.
std::vector<Loop> PlanLoops(const ElementwiseDesc& desc) {
  std::vector<Loop> axes;
  for (size_t i = 0; i < desc.shape.size(); ++i) {
    const int64_t b = desc.op == ElementwiseOp::kCopy ? 0 : desc.b.strides[i];
    if (desc.shape[i] > 1)
      axes.push_back({desc.shape[i], desc.a.strides[i], b, desc.output.strides[i]});
  }
  std::ranges::sort(axes, {}, [](const Loop& loop) { return std::abs(loop.output); });

  std::vector<Loop> loops;
  for (const Loop& axis : axes) {
    Loop* inner = loops.empty() ? nullptr : &loops.back();
    if (inner != nullptr && axis.a == inner->a * inner->count &&
        axis.b == inner->b * inner->count && axis.output == inner->output * inner->count) {
      inner->count *= axis.count;
    } else {
      loops.push_back(axis);
    }
  }
  loops.resize(std::max<size_t>(loops.size(), 2));
  // In a transposition, a sheet must also hold the axis along which the input is in sequence.
  const auto sequential = std::ranges::find(loops, 1, &Loop::a);
  if (sequential > loops.begin() + 1 && sequential != loops.end()) std::swap(*sequential, loops[1]);
  return loops;
}

// Applies `op` one element at a time, along the sheet's longer side.
template <typename In, typename Out, typename Op>
void MapScalars(const Sheet& sheet, const Op& op) {
  const bool tall = sheet.rows.count > sheet.columns.count;
  const Loop outer = tall ? sheet.columns : sheet.rows;
  const Loop inner = tall ? sheet.rows : sheet.columns;
  for (int64_t i = 0; i < outer.count; ++i) {
    const In* a = static_cast<const In*>(sheet.a) + i * outer.a;
    const In* b = static_cast<const In*>(sheet.b) + i * outer.b;
    Out* output = static_cast<Out*>(sheet.output) + i * outer.output;
    for (int64_t j = 0; j < inner.count; ++j)
      output[j * inner.output] = op(a[j * inner.a], b[j * inner.b]);
  }
}

template <typename In, typename Out>
void Convert(const ElementwiseDesc& /*desc*/, const Sheet& sheet) {
  MapScalars<In, Out>(sheet, [](In a, In /*b*/) { return ConvertElement<Out>(a); });
}

// Overflow wraps around.
template <typename T>
void ComputeIntegers(const ElementwiseDesc& desc, const Sheet& sheet) {
  MapScalars<T, T>(sheet, [&sheet, op = desc.op](T a, T b) {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    if (op == ElementwiseOp::kAdd) return static_cast<T>(x + y);
    if (op == ElementwiseOp::kSubtract) return static_cast<T>(x - y);
    if (op == ElementwiseOp::kMultiply || b == -1) return static_cast<T>(x * y);
    if (b != 0) return a / b;
    *sheet.divided_by_zero = true;
    return T{0};
  });
}

Elementwise::Kernel ChooseKernel(const ElementwiseDesc& desc, const std::vector<Loop>& loops,
                                 Isa isa) {
  using enum DataType;
  if (desc.op != ElementwiseOp::kCopy || desc.activation != Activation{}) {
    if (desc.a.type == kF32) return simd::SelectElementwise(isa).compute;
    return desc.a.type == kS32 ? ComputeIntegers<int32_t> : ComputeIntegers<int64_t>;
  }
  const auto is_float = [](DataType type) { return type == kF32 || type == kF16; };
  if (is_float(desc.a.type) && is_float(desc.output.type) && loops[0].output == 1) {
    if (loops[0].a == 1) return simd::SelectElementwise(isa).copy;
    if (loops[1].a == 1) return simd::SelectElementwise(isa).transpose;
  }
  return WithElementType(desc.a.type, [&]<typename In>(In) {
    return WithElementType(desc.output.type, []<typename Out>(Out) -> Elementwise::Kernel {
      return Convert<In, Out>;
    });
  });
}

}  // namespace

absl::StatusOr<Elementwise> Elementwise::Create(const ElementwiseDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return Elementwise(desc, isa);
}

Elementwise::Elementwise(const ElementwiseDesc& desc, Isa isa)
    : desc_(desc), loops_(PlanLoops(desc)), kernel_(ChooseKernel(desc, loops_, isa)) {}

absl::Status Elementwise::Run(Context& context, const void* a, const void* b, void* output) const {
  if (desc_.op == ElementwiseOp::kCopy) b = a;
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"a", a}, {"b", b}, {"output", output}}));
  const Loop& columns = loops_[0];
  const Loop& rows = loops_[1];
  const bool transposes = std::abs(columns.a) > 1 && rows.a == 1;
  const int64_t width = std::min(columns.count, transposes ? kTransposedSide : kSheetSize);
  const int64_t height = kSheetSize / width;
  const int64_t sheets = CeilDiv(columns.count, width) * CeilDiv(rows.count, height) *
                         (ElementCount(desc_.shape) / columns.count / rows.count);
  const int64_t in_size = SizeOf(desc_.a.type);
  const int64_t out_size = SizeOf(desc_.output.type);

  std::atomic<bool> divided_by_zero = false;
  const auto run_sheet = [&](int64_t index) {
    Loop start;
    // Takes one digit off `index`, and returns the part of `loop` that it selects.
    const auto enter = [&](Loop loop, int64_t step) {
      const int64_t steps = CeilDiv(loop.count, step);
      const int64_t first = index % steps * step;
      index /= steps;
      start = {0, start.a + first * loop.a, start.b + first * loop.b,
               start.output + first * loop.output};
      loop.count = std::min(step, loop.count - first);
      return loop;
    };
    Sheet sheet = {.divided_by_zero = &divided_by_zero};
    sheet.columns = enter(columns, width);
    sheet.rows = enter(rows, height);
    for (size_t level = 2; level < loops_.size(); ++level) enter(loops_[level], 1);
    sheet.a = static_cast<const std::byte*>(a) + start.a * in_size;
    sheet.b = static_cast<const std::byte*>(b) + start.b * in_size;
    sheet.output = static_cast<std::byte*>(output) + start.output * out_size;
    kernel_(desc_, sheet);
  };
  context.ParallelRanges(sheets, width * std::min(height, rows.count),
                         [&](int64_t begin, int64_t end, Buffer&) {
                           for (int64_t index = begin; index < end; ++index) run_sheet(index);
                         });
  return divided_by_zero ? Invalid("an integer is divided by 0") : absl::OkStatus();
}

}  // namespace spotter::cpu
