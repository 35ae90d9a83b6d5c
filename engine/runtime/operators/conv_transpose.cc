#include <algorithm>

#include "engine/runtime/operators/factories.h"
#include "engine/runtime/operators/packed_filter.h"

namespace spotter::operators {
namespace {

// A transposed convolution scatters each input pixel over a window. So it is a 1x1 convolution that
// gives all taps as channels, and then one strided sum per tap.
struct TransposedRule {
  // [C, K / groups, taps...] becomes [groups * taps * K / groups, C / groups, 1, 1].
  absl::StatusOr<PackedFilter> Pack(const HostTensor& weights, cpu::Isa isa) {
    const Shape& shape = weights.shape();
    SPOTTER_RETURN_IF_ERROR(CheckTensor("weights", weights.desc(), {DataType::kF32}));
    if (shape.size() < 3 || groups < 1 || shape[0] % groups != 0)
      return Invalid("the weights are ", ToString(shape), " in ", groups, " groups");
    kernel.assign(shape.begin() + 2, shape.end());
    const int64_t taps = ElementCount(kernel);
    const int64_t depth = shape[0] / groups;
    filters = shape[1];
    HostTensor matrix(DataType::kF32, {groups * taps * filters, depth, 1, 1});
    const auto* from = weights.data<float>();
    for (int64_t c = 0; c < shape[0]; ++c) {
      for (int64_t k = 0; k < filters; ++k) {
        for (int64_t tap = 0; tap < taps; ++tap)
          matrix.data<float>()[((c / depth * taps + tap) * filters + k) * depth + c % depth] =
              *from++;
      }
    }
    return PackedFilter::Pack(
        {.shape = matrix.shape(), .values = &matrix, .groups = groups, .for_device = for_device},
        isa);
  }

  // Sets the padding where it follows from the output's size.
  absl::StatusOr<Shape> OutputShape(const Shape& input, std::vector<AxisWindow>& axes) const {
    const size_t rank = axes.size();
    const bool fits = input.size() == rank + 2 && (extra.empty() || extra.size() == rank) &&
                      (wanted.empty() || wanted.size() == rank || wanted.size() == rank + 2);
    if (!fits || ElementCount(input) == 0 || !CheckShape(extra).ok() || !CheckShape(wanted).ok())
      return Invalid("the input ", ToString(input), " does not fit the weights or the attributes");
    Shape shape = {input[0], groups * filters};
    for (size_t i = 0; i < rank; ++i) {
      AxisWindow& axis = axes[i];
      const int64_t full =
          axis.stride * (input[i + 2] - 1) + axis.span() + (extra.empty() ? 0 : extra[i]);
      if (wanted.empty() && !windows.pads_same()) {
        shape.push_back(full - axis.before - axis.after);
        continue;
      }
      shape.push_back(wanted.empty() ? input[i + 2] * axis.stride
                                     : wanted[wanted.size() - rank + i]);
      const int64_t total = std::max<int64_t>(full - shape.back(), 0);
      axis.before =
          windows.auto_pad == WindowRule::AutoPad::kSameUpper ? total / 2 : total - total / 2;
    }
    return shape;
  }

  absl::Status Emit(PlanBuilder& builder, const PackedFilter& filter) const {
    const View& input = builder.Input(0);
    SPOTTER_ASSIGN_OR_RETURN(std::vector<AxisWindow> axes, windows.ForKernel(kernel));
    SPOTTER_ASSIGN_OR_RETURN(const Shape shape, OutputShape(input.shape, axes));
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewOutput(DataType::kF32, shape, ChannelsLast));
    if (output.size() == 0) return absl::OkStatus();

    const int64_t batch = shape[0];
    const int64_t pixels = input.size() / batch / input.shape[1];
    SPOTTER_ASSIGN_OR_RETURN(const View flat,
                             builder.Reshaped(input, {batch, input.shape[1], 1, pixels}));
    PackedFilter::Use use;
    SPOTTER_ASSIGN_OR_RETURN(use.input, builder.Nhwc(flat));
    SPOTTER_ASSIGN_OR_RETURN(
        use.output,
        builder.NewTemporary(DataType::kF32, {batch, filter.shape()[0], 1, pixels}, ChannelsLast));
    SPOTTER_RETURN_IF_ERROR(filter.Emit(builder, use));

    // Both become [N, groups, tap, filters, spatial axes...].
    const auto grouped = [&](const View& view, int64_t taps, const Shape& spatial) {
      Shape split = {batch, groups, taps, filters};
      split.insert(split.end(), spatial.begin() + 2, spatial.end());
      return *view.Reshaped(split);
    };
    const View parts = grouped(use.output, ElementCount(kernel), input.shape);
    const View sums = grouped(output, 1, shape);
    View bias = ScalarView(DataType::kF32, 0);
    if (builder.HasInput(2)) {
      Shape by_channel(sums.rank() - 1, 1);
      by_channel[0] = groups;
      by_channel[2] = filters;
      SPOTTER_ASSIGN_OR_RETURN(bias, builder.Reshaped(builder.Input(2), by_channel));
    }
    SPOTTER_RETURN_IF_ERROR(builder.EmitCopy(bias, sums));

    Shape tap(kernel.size());
    int64_t number = 0;
    do {
      View from = parts.Sliced(2, number++, 1);
      View to = sums;
      for (int64_t i = 0; i < std::ssize(axes); ++i) {
        const int64_t stride = axes[i].stride;
        const int64_t shift = tap[i] * axes[i].dilation - axes[i].before;
        const auto inputs_before = [&](int64_t edge) {
          return std::min(CeilDiv(std::max<int64_t>(edge - shift, 0), stride), input.shape[i + 2]);
        };
        const int64_t first = inputs_before(0);
        const int64_t count = inputs_before(shape[i + 2]) - first;
        from = from.Sliced(i + 4, first, count);
        to = to.Sliced(i + 4, first * stride + shift, count, stride);
      }
      SPOTTER_RETURN_IF_ERROR(builder.EmitElementwise(ElementwiseOp::kAdd, to, from, to));
    } while (Advance(tap, kernel));
    return absl::OkStatus();
  }

  WindowRule windows;
  int64_t groups;
  Shape extra;   // output_padding
  Shape wanted;  // output_shape
  bool for_device;
  Shape kernel;
  int64_t filters = 0;  // Per group.
};

}  // namespace

absl::StatusOr<Operator> ConvTranspose(NodeReader& reader, cpu::Isa isa) {
  TransposedRule rule = {WindowRule::Read(reader), reader.Int("group", 1),
                         reader.Find<Shape>("output_padding").value_or(Shape()),
                         reader.Find<Shape>("output_shape").value_or(Shape()), reader.for_device()};
  if (const HostTensor* weights = reader.Constant(1)) {
    SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter, rule.Pack(*weights, isa));
    reader.Take(1);
    return [=](PlanBuilder& builder) { return rule.Emit(builder, filter); };
  }
  return [rule](PlanBuilder& builder) -> absl::Status {
    SPOTTER_ASSIGN_OR_RETURN(const auto weights, builder.Evaluate(builder.Input(1)));
    TransposedRule now = rule;
    SPOTTER_ASSIGN_OR_RETURN(const PackedFilter filter, now.Pack(*weights, builder.isa()));
    return now.Emit(builder, filter);
  };
}

}  // namespace spotter::operators
