#include "kernels/cpu/lines.h"

#include "kernels/cpu/simd/lines.h"
#include "kernels/element_type.h"

namespace spotter::cpu {
namespace {

// Integers wrap around.
template <typename Total>
Total Fold(LineOp op, Total total, Total value) {
  using Ring = std::conditional_t<std::is_integral_v<Total>, uint64_t, Total>;
  if (op == LineOp::kMax) return value > total || std::isnan(value) ? value : total;
  if (op == LineOp::kMin) return value < total || std::isnan(value) ? value : total;
  const auto a = static_cast<Ring>(total);
  const auto b = static_cast<Ring>(value);
  return static_cast<Total>(op == LineOp::kProduct ? a * b : a + b);
}

template <typename T>
void ReduceScalars(LinesDesc desc, const void* input, void* output, int64_t begin, int64_t end) {
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  for (int64_t line = begin * desc.inner; line < end * desc.inner; ++line) {
    const T* values = static_cast<const T*>(input) + line / desc.inner * desc.length * desc.inner +
                      line % desc.inner;
    auto total = ConvertElement<Total>(values[0]);
    for (int64_t i = 1; i < desc.length; ++i)
      total = Fold(desc.op, total, ConvertElement<Total>(values[i * desc.inner]));
    if (desc.op == LineOp::kMean) total /= static_cast<Total>(desc.length);
    static_cast<T*>(output)[line] = ConvertElement<T>(total);
  }
}

}  // namespace

absl::StatusOr<Lines> Lines::Create(const LinesDesc& desc, Isa isa) {
  SPOTTER_RETURN_IF_ERROR(Validate(desc));
  SPOTTER_RETURN_IF_ERROR(CheckSupported(isa));
  if (desc.type == DataType::kF32 && desc.op != LineOp::kProduct)
    return Lines(desc, simd::SelectLines(isa, desc.op));
  return Lines(
      desc, WithElementType(desc.type, []<typename T>(T) -> Kernel { return ReduceScalars<T>; }));
}

absl::Status Lines::Run(Context& context, const void* input, void* output) const {
  SPOTTER_RETURN_IF_ERROR(CheckApart(input, output));
  context.ParallelRanges(
      desc_.outer, desc_.length * desc_.inner,
      [&](int64_t begin, int64_t end, Buffer&) { kernel_(desc_, input, output, begin, end); });
  return absl::OkStatus();
}

}  // namespace spotter::cpu
