#include "kernels/cpu/elementwise.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "kernels/cpu/elementwise_scalar.h"
#include "kernels/cpu/simd/elementwise.h"
#include "kernels/cpu/simd/look_up.h"

namespace spotter::cpu {
namespace {

using Loop = Elementwise::Loop;
using Sheet = Elementwise::Sheet;

using simd::kSheetSize;

constexpr int64_t kTransposedSide = 64;
constexpr int64_t kFewRows = 4;

// Orders the loops so that the output is written in sequence, and merges those that every operand
// walks as one.
std::vector<Loop> PlanLoops(const ElementwiseDesc& desc) {
  std::vector<Loop> axes;
  for (size_t i = 0; i < desc.shape.size(); ++i) {
    const int64_t b = IsUnary(desc.op) ? 0 : desc.b.strides[i];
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
  // Tiny sheets, such as the two copies of an upsampled pixel, would be all overhead.
  if (loops.size() > 2 && loops[0].a == 1 && loops[1].count <= kFewRows &&
      loops[2].count > loops[1].count) {
    std::swap(loops[1], loops[2]);
  }
  return loops;
}

void CopyRows(const ElementwiseDesc& desc, const Sheet& sheet) {
  constexpr int64_t kPiece = 16;
  const int64_t size = SizeOf(desc.a.type);
  const Loop rows = sheet.rows;
  const int64_t bytes = sheet.columns.count * size;
  const auto* from = static_cast<const std::byte*>(sheet.a);
  auto* to = static_cast<std::byte*>(sheet.output);
  if (rows.a * size == bytes && rows.output == rows.a) {
    std::memmove(to, from, rows.count * bytes);
    return;
  }
  // A call would cost more than a few pieces.
  const bool in_pieces = bytes % kPiece == 0 && bytes <= 4 * kPiece;
  for (int64_t row = 0; row < rows.count; ++row) {
    const std::byte* source = from + row * rows.a * size;
    std::byte* target = to + row * rows.output * size;
    if (!in_pieces) std::memmove(target, source, bytes);
    for (int64_t i = 0; in_pieces && i < bytes; i += kPiece)
      std::memmove(target + i, source + i, kPiece);
  }
}

Elementwise::Kernel ChooseKernel(const ElementwiseDesc& desc, const std::vector<Loop>& loops,
                                 Isa isa) {
  using enum DataType;
  using enum ElementwiseOp;
  const simd::ElementwiseKernels vectors = simd::SelectElementwise(isa);
  const Strided& a = desc.a;
  const Strided& output = desc.output;
  const auto any_is = [&](DataType type) {
    return a.type == type || output.type == type || (!IsUnary(desc.op) && desc.b.type == type);
  };
  const bool copies = desc.op == kCopy && desc.activation == Activation{};
  if (any_is(kQAsymm8) ? !(copies && a.type == output.type && a.quantization == output.quantization)
                       : any_is(kBF16) && !copies) {
    return vectors.compute_stored;
  }
  if (!copies) {
    if (a.type == kF32 && TakesActivation(desc.op)) return vectors.compute;
    if (a.type == kF32 && desc.op >= kSqrt && desc.op <= kSoftplus) return vectors.function;
    return ScalarKernel(desc);
  }
  const bool floats = IsFloat(a.type) && IsFloat(output.type) && !any_is(kF64);
  const bool converts = floats && !(any_is(kF16) && any_is(kBF16));
  const bool same = a.type == output.type;
  if (loops[0].output == 1 && loops[0].a == 1) {
    if (converts && !(same && a.type != kF32)) return vectors.copy;
    if (same) return CopyRows;
  }
  if (loops[0].output == 1 && loops[1].a == 1 && (converts || (same && SizeOf(a.type) == 1)))
    return vectors.transpose;
  return ScalarKernel(desc);
}

}  // namespace

absl::StatusOr<Elementwise> Elementwise::Create(const ElementwiseDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  return Elementwise(desc, isa);
}

Elementwise::Elementwise(const ElementwiseDesc& desc, Isa isa)
    : desc_(desc), loops_(PlanLoops(desc)), kernel_(ChooseKernel(desc, loops_, isa)) {
  const simd::ElementwiseKernels vectors = simd::SelectElementwise(isa);
  if (kernel_ != vectors.compute_stored || desc.op != ElementwiseOp::kCopy ||
      desc.a.type != DataType::kQAsymm8 || desc.output.type != DataType::kQAsymm8 ||
      loops_[0].a != 1 || loops_[0].output != 1) {
    return;
  }
  table_.resize(256);
  std::ranges::iota(table_, 0);
  kernel_(desc_, {.columns = {256, 1, 0, 1}, .a = table_.data(), .output = table_.data()});
  look_up_ = simd::SelectLookUp(isa);
}

void Elementwise::LookUp(const Sheet& sheet) const {
  alignas(Buffer::kAlignment) uint8_t codes[kSheetSize];
  const int64_t width = sheet.columns.count;
  const int64_t count = sheet.rows.count * width;
  CopyRows(desc_, {{sheet.rows.count, sheet.rows.a, 0, width}, sheet.columns, sheet.a, {}, codes});
  std::fill(codes + count, codes + RoundUp(count, Buffer::kAlignment), 0);
  look_up_(table_.data(), codes, count);
  CopyRows(
      desc_,
      {{sheet.rows.count, width, 0, sheet.rows.output}, sheet.columns, codes, {}, sheet.output});
}

absl::Status Elementwise::Run(Context& context, const void* a, const void* b, void* output) const {
  if (IsUnary(desc_.op)) b = a;
  SPOTTER_RETURN_IF_ERROR(CheckPresent({{"a", a}, {"b", b}, {"output", output}}));
  const Loop& columns = loops_[0];
  const Loop& rows = loops_[1];
  const bool transposes = std::abs(columns.a) > 1 && rows.a == 1;
  const int64_t width = std::min(columns.count, transposes ? kTransposedSide : kSheetSize);
  const int64_t height = kSheetSize / width;
  const int64_t sheets = CeilDiv(columns.count, width) * CeilDiv(rows.count, height) *
                         (ElementCount(desc_.shape) / columns.count / rows.count);
  const int64_t a_size = SizeOf(desc_.a.type);
  const int64_t b_size = SizeOf(desc_.b.type);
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
    sheet.a = static_cast<const std::byte*>(a) + start.a * a_size;
    sheet.b = static_cast<const std::byte*>(b) + start.b * b_size;
    sheet.output = static_cast<std::byte*>(output) + start.output * out_size;
    if (look_up_ != nullptr) return LookUp(sheet);
    kernel_(desc_, sheet);
  };
  context.ParallelRanges(sheets, width * std::min(height, rows.count),
                         [&](int64_t begin, int64_t end, Buffer&) {
                           for (int64_t index = begin; index < end; ++index) run_sheet(index);
                         });
  return divided_by_zero ? Invalid("an integer is divided by 0") : absl::OkStatus();
}

}  // namespace spotter::cpu
