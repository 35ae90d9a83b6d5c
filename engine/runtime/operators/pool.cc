#include <algorithm>
#include <cmath>

#include "engine/runtime/operators/factories.h"
#include "kernels/cpu/pooling.h"

namespace spotter::operators {
namespace {

// Pooling of any rank and window in plain loops, for the forms that detectors do not use.
struct AnyPool {
  struct Pooled {
    float value;
    int64_t position;  // Of the largest, by `position_strides`.
  };

  Pooled At(const float* values, const Shape& index) const {
    Shape first = index;
    Shape counts(index.size(), 1);
    Shape steps(index.size());
    int64_t divisor = 1;
    for (size_t i = 2; i < index.size(); ++i) {
      const AxisWindow& window = windows[i - 2];
      const int64_t start = index[i] * window.stride - window.before;
      const auto taps_before = [&](int64_t edge) {
        return std::min(CeilDiv(std::max<int64_t>(edge - start, 0), window.dilation),
                        window.kernel);
      };
      first[i] = start + taps_before(0) * window.dilation;
      counts[i] = taps_before(input.shape[i]) - taps_before(0);
      steps[i] = window.dilation;
      divisor *=
          mode == PoolingMode::kAverage ? counts[i] : taps_before(input.shape[i] + window.after);
    }
    Pooled largest = {-INFINITY, -1};
    double sum = 0;
    Shape tap(index.size());
    Shape at = first;
    for (bool more = ElementCount(counts) > 0; more; more = Advance(tap, counts)) {
      for (size_t i = 2; i < index.size(); ++i) at[i] = first[i] + tap[i] * steps[i];
      const float value = values[OffsetAt(at, input.strides)];
      sum += value;
      if (value > largest.value || std::isnan(value) || largest.position < 0)
        largest = {value, OffsetAt(at, position_strides)};
    }
    if (mode == PoolingMode::kMax) return largest;
    return {static_cast<float>(sum / static_cast<double>(divisor))};
  }

  // The values for F32, or the positions for S64.
  absl::StatusOr<View> Emit(PlanBuilder& builder, DataType type, const Work& work) const {
    SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewTemporary(type, shape));
    const auto run = [pool = *this, type](cpu::Context&, const Step::Inputs& in, void* out) {
      Shape index(pool.shape.size());
      int64_t i = 0;
      do {
        const Pooled pooled = pool.At(static_cast<const float*>(in[0]), index);
        if (type == DataType::kF32) static_cast<float*>(out)[i++] = pooled.value;
        if (type == DataType::kS64) static_cast<int64_t*>(out)[i++] = pooled.position;
      } while (Advance(index, pool.shape));
      return absl::OkStatus();
    };
    SPOTTER_RETURN_IF_ERROR(builder.Emit({input}, output, run, work));
    return output;
  }

  PoolingMode mode;
  View input;
  Shape shape;
  std::vector<AxisWindow> windows;
  Shape position_strides;
};

struct PoolRule {
  absl::Status operator()(PlanBuilder& builder) const {
    const Calculator calculate(builder);
    AnyPool pool = {mode, builder.Input(0)};
    const Shape from = pool.input.shape;
    SPOTTER_ASSIGN_OR_RETURN(pool.windows, rule.Resolve(rule.kernel_shape, from));
    SPOTTER_ASSIGN_OR_RETURN(pool.shape, OutputShape(from, pool.windows));
    SPOTTER_ASSIGN_OR_RETURN(const int64_t taps, CheckedElementCount(rule.kernel_shape));
    const Work work = {.other = ElementCount(pool.shape) * taps};

    Shape order = AllAxes(std::ssize(from));
    if (column_major) std::reverse(order.begin() + 2, order.end());
    pool.position_strides = StridesInOrder(from, order);
    const DataType type = pool.input.value_type();
    std::optional<PoolingDesc> desc = ForKernel(pool);
    if (!desc || builder.HasOutput(1) || type != DataType::kF32) {
      SPOTTER_ASSIGN_OR_RETURN(pool.input, calculate.Cast(pool.input, DataType::kF32));
    }
    if (builder.HasOutput(1))
      SPOTTER_RETURN_IF_ERROR(builder.SetOutput(pool.Emit(builder, DataType::kS64, work), 1));
    if (!desc)
      return builder.SetOutput(calculate.Cast(pool.Emit(builder, DataType::kF32, work), type));

    // The kernel gives the type that it takes. That is the output's, unless a copy must follow.
    SPOTTER_ASSIGN_OR_RETURN(const View input, builder.Nhwc(pool.input));
    const bool direct = type == DataType::kF32 && builder.StoresOutputLike(input);
    SPOTTER_ASSIGN_OR_RETURN(View output,
                             direct ? builder.NewStoredOutput(type, pool.shape, ChannelsLast)
                                    : builder.NewTemporary(input.type, pool.shape, ChannelsLast));
    output.quantization = input.quantization;
    desc->input = *input.AsNhwc();
    desc->output = *output.AsNhwc();
    SPOTTER_RETURN_IF_ERROR(EmitUnary<cpu::Pooling>(builder, *desc, input, output, work));
    return builder.SetOutput(type == DataType::kF32 ? output : calculate.Cast(output, type));
  }

  // ceil_mode adds a window that overhangs the end, provided that it starts inside the input.
  absl::StatusOr<Shape> OutputShape(Shape shape, const std::vector<AxisWindow>& windows) const {
    for (size_t i = 0; i < windows.size(); ++i) {
      const AxisWindow& window = windows[i];
      const int64_t end = window.before + shape[i + 2];
      const int64_t room = end + window.after - window.span();
      if (room <= (round_up ? -window.stride : -1))
        return Invalid("the kernel spans ", window.span(), ", more than the padded input");
      // ONNX's text and its test disagree on whether such a window counts what it overhangs.
      if (round_up && room % window.stride != 0 && window.dilation > 1 &&
          mode == PoolingMode::kAverageWithPadding) {
        return Unsupported("ceil_mode with dilations and count_include_pad is ambiguous");
      }
      const int64_t last = round_up ? CeilDiv(room, window.stride) : room / window.stride;
      shape[i + 2] = round_up && last * window.stride >= end ? last : last + 1;
    }
    SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
    return shape;
  }

  // Empty unless the SIMD kernel computes the same.
  std::optional<PoolingDesc> ForKernel(AnyPool pool) const {
    if (pool.windows.size() != 2) return std::nullopt;
    for (const size_t i : {0, 1}) {
      AxisWindow& window = pool.windows[i];
      const int64_t reach = (pool.shape[i + 2] - 1) * window.stride + window.span() -
                            window.before - pool.input.shape[i + 2];
      if (reach > window.after && mode == PoolingMode::kAverageWithPadding) return std::nullopt;
      window.after = std::max(window.after, reach);
    }
    const PoolingDesc desc = {{DataType::kF32, pool.input.shape, Layout::kNhwc},
                              {DataType::kF32, pool.shape, Layout::kNhwc},
                              mode,
                              {pool.windows[0].kernel, pool.windows[1].kernel},
                              ToWindow(pool.windows)};
    return Validate(desc).ok() ? std::optional(desc) : std::nullopt;
  }

  PoolingMode mode = PoolingMode::kMax;
  WindowRule rule;
  bool round_up = false;
  bool column_major = false;
};

}  // namespace

absl::StatusOr<Operator> Pool(NodeReader& reader, cpu::Isa /*isa*/) {
  PoolRule pool = {.rule = WindowRule::Read(reader), .round_up = reader.Int("ceil_mode", 0) != 0};
  if (reader.node().op == "MaxPool") {
    pool.column_major = reader.Int("storage_order", 0) != 0;
  } else {
    pool.mode = reader.Int("count_include_pad", 0) != 0 ? PoolingMode::kAverageWithPadding
                                                        : PoolingMode::kAverage;
  }
  if (pool.rule.kernel_shape.empty()) return Invalid("attribute kernel_shape is missing");
  // ONNX's text and ONNX Runtime disagree on the size.
  if (pool.round_up && pool.rule.auto_pad == WindowRule::AutoPad::kValid)
    return Unsupported("ceil_mode with auto_pad VALID is not supported");
  return pool;
}

absl::StatusOr<Operator> GlobalPool(NodeReader& reader, cpu::Isa /*isa*/) {
  const LineOp op = reader.node().op == "GlobalMaxPool" ? LineOp::kMax : LineOp::kMean;
  return [op](PlanBuilder& builder) -> absl::Status {
    const View& x = builder.Input(0);
    if (x.rank() < 2) return Invalid("the input is ", ToString(x.shape), ", but must be [N,C,...]");
    const Shape axes = AllAxes(x.rank());
    return builder.SetOutput(Calculator(builder).Along(op, x, {axes.begin() + 2, axes.end()}));
  };
}

}  // namespace spotter::operators
