// ONNX's Resize has many rules for where an output lies and what it weighs. Each comes down to a
// list of taps per output, applied one axis after the other. The usual enlargements of a picture
// have kernels of their own.

#include <numeric>

#include "engine/runtime/operators/factories.h"
#include "engine/runtime/operators/interpolation.h"
#include "kernels/cpu/blend.h"
#include "kernels/cpu/upsample.h"

namespace spotter::operators {
namespace {

constexpr int64_t kMaxSide = 1 << 16;

enum class Mode { kNearest, kLinear, kCubic };
enum class Coordinates {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kTfNearest,
  kCrop
};
enum class NearestRule { kPreferFloor, kPreferCeil, kFloor, kCeil };
enum class AspectPolicy { kStretch, kNotLarger, kNotSmaller };

struct Axis {
  int64_t input;
  int64_t output;
  double scale = 1;
  double length = 0;  // The output's, before it is rounded down.
  double crop_start = 0;
  double crop_end = 1;
};

// For each output along an axis, its taps, with offsets that count inputs. One that has none lies
// outside the input.
using Taps = std::vector<std::vector<cpu::Blend::Tap>>;

// Each input is repeated a whole number of times.
bool Repeats(const Taps& taps, int64_t inputs) {
  const int64_t factor = std::ssize(taps) / inputs;
  for (int64_t i = 0; i < std::ssize(taps); ++i) {
    if (std::ssize(taps) % inputs != 0 || taps[i].size() != 1 || taps[i][0].offset != i / factor)
      return false;
  }
  return true;
}

struct ResizeRule {
  // The input coordinate of an output.
  double Source(const Axis& axis, int64_t index) const {
    const auto x = static_cast<double>(index);
    const auto last = static_cast<double>(axis.input - 1);
    const auto steps = static_cast<double>(axis.output - 1);
    const double centred = (x + 0.5) / axis.scale - 0.5;
    switch (coordinates) {
      using enum Coordinates;
      case kHalfPixel:
        break;
      case kSymmetric:
        return centred + (last + 1) / 2 * (1 - static_cast<double>(axis.output) / axis.length);
      case kPytorch:
        return axis.output > 1 ? centred : 0;
      case kAlignCorners:
        return axis.output > 1 ? x * last / steps : 0;
      case kAsymmetric:
        return x / axis.scale;
      case kTfNearest:
        return centred + 0.5;
      case kCrop:
        return last * std::lerp(axis.crop_start, axis.crop_end, axis.output > 1 ? x / steps : 0.5);
    }
    return centred;
  }

  double Round(double exact) const {
    // Scales are floats, so what is a whole number or a half in float was meant to be one.
    const double x = static_cast<float>(exact);
    if (rounding == NearestRule::kFloor) return std::floor(x);
    if (rounding == NearestRule::kCeil) return std::ceil(x);
    return rounding == NearestRule::kPreferCeil ? std::floor(x + 0.5) : std::ceil(x - 0.5);
  }

  std::vector<cpu::Blend::Tap> TapsAround(const Axis& axis, double x) const {
    const auto last = static_cast<double>(axis.input - 1);
    const auto inside = [&](double i) { return static_cast<int64_t>(std::clamp(i, 0.0, last)); };
    if (coordinates == Coordinates::kCrop && !(x >= 0 && x <= last)) return {};
    if (mode == Mode::kNearest) return {{inside(Round(x)), 1}};

    const double squeeze = antialias ? std::min(axis.scale, 1.0) : 1;
    const double reach = (mode == Mode::kLinear ? 1 : 2) / squeeze;
    std::vector<cpu::Blend::Tap> taps;
    double sum = 0;
    for (auto index = static_cast<int64_t>(std::ceil(x - reach));; ++index) {
      const auto i = static_cast<double>(index);
      if (i > x + reach) break;
      const double weight = mode == Mode::kLinear ? LinearWeight((i - x) * squeeze)
                                                  : CubicWeight((i - x) * squeeze, cubic_a);
      if (weight == 0 || (exclude_outside && (i < 0 || i > last))) continue;
      taps.push_back({inside(i), static_cast<float>(weight)});
      sum += weight;
    }
    for (cpu::Blend::Tap& tap : taps) tap.weight = static_cast<float>(tap.weight / sum);
    return taps;
  }

  absl::StatusOr<std::vector<float>> Floats(PlanBuilder& builder, size_t input) const {
    if (!builder.HasInput(input)) return std::vector<float>();
    SPOTTER_ASSIGN_OR_RETURN(const auto tensor, builder.Evaluate(builder.Input(input)));
    return tensor->Floats();
  }

  absl::StatusOr<std::vector<Axis>> ReadAxes(PlanBuilder& builder) const {
    const Shape& shape = builder.Input(0).shape;
    SPOTTER_ASSIGN_OR_RETURN(
        const Shape named,
        ResolveAxes(named_axes.value_or(AllAxes(std::ssize(shape))), std::ssize(shape)));
    SPOTTER_ASSIGN_OR_RETURN(std::vector<float> scales, Floats(builder, scales_input));
    if (scales.empty()) scales = attribute_scales;
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<float> sizes, Floats(builder, 3));
    if (scales.size() + sizes.size() != named.size() || scales.empty() == sizes.empty())
      return Invalid("it needs either ", named.size(), " scales or as many sizes");
    std::vector<float> crop;
    if (coordinates == Coordinates::kCrop) {
      SPOTTER_ASSIGN_OR_RETURN(crop, Floats(builder, 1));
      if (crop.size() != 2 * named.size()) return Invalid("roi must hold two values per axis");
    }

    std::vector<double> ratios(sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i)
      ratios[i] = sizes[i] / static_cast<double>(shape[named[i]]);
    std::vector<Axis> axes;
    axes.reserve(shape.size());
    for (const int64_t extent : shape)
      axes.push_back({extent, extent, 1, static_cast<double>(extent)});
    for (size_t i = 0; i < named.size(); ++i) {
      Axis& axis = axes[named[i]];
      double rounded = 0;
      if (sizes.empty()) {
        // In float, as exporters and other runtimes do it: 10 * 0.7f must give 7.
        axis.length = static_cast<float>(axis.input) * scales[i];
        axis.scale = scales[i];
        rounded = std::floor(axis.length);
      } else if (policy == AspectPolicy::kStretch) {
        axis.scale = ratios[i];
        rounded = axis.length = sizes[i];
      } else {
        axis.scale = policy == AspectPolicy::kNotLarger ? std::ranges::min(ratios)
                                                        : std::ranges::max(ratios);
        rounded = std::round(axis.length *= axis.scale);
      }
      if (!(rounded >= 1 && rounded <= kMaxSide) || axis.input == 0) {
        return Invalid("axis ", named[i], " would go from ", axis.input, " to ", rounded, "; 1 to ",
                       kMaxSide, " is supported");
      }
      if (scales_input == 1 && mode == Mode::kNearest && axis.scale < 1 &&
          std::fmod(1, axis.scale) != 0)
        return Unsupported("before opset 11, runtimes disagree on how nearest shrinks by ",
                           axis.scale);
      // ONNX's tests of that time align the corners of the unrounded size, and runtimes do not.
      if (before_opset_19 && coordinates == Coordinates::kAlignCorners && axis.scale < 1 &&
          rounded != axis.length) {
        return Unsupported("align_corners with a scale that shrinks ", axis.input, " to ",
                           axis.length,
                           " is ambiguous before opset 19; export with sizes, or a newer opset");
      }
      axis.output = static_cast<int64_t>(rounded);
      if (crop.empty()) continue;
      axis.crop_start = crop[i];
      axis.crop_end = crop[named.size() + i];
    }
    return axes;
  }

  absl::StatusOr<View> BlendAlong(PlanBuilder& builder, const View& input, int64_t axis,
                                  Taps taps) const {
    SPOTTER_ASSIGN_OR_RETURN(LineView lines, Calculator(builder).Lines(input, {axis}, false));
    // An axis of one element may be anywhere in that order, but the output's place is settled.
    lines.inner = lines.StridesFor(input.shape)[axis];
    lines.outer = input.size() / lines.length / lines.inner;
    Shape shape = input.shape;
    shape[axis] = std::ssize(taps);
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewTemporary(DataType::kF32, shape, [&](const Shape&) {
                               return lines.StridesFor(shape);
                             }));
    Work work;
    for (std::vector<cpu::Blend::Tap>& list : taps) {
      for (cpu::Blend::Tap& tap : list) tap.offset *= lines.inner;
      work.other += std::ssize(list) * lines.outer * lines.inner;
    }
    SPOTTER_ASSIGN_OR_RETURN(const cpu::Blend blend, cpu::Blend::Create(builder.isa()));
    const BlendDesc desc = {lines.outer, lines.length, lines.inner, std::move(taps), outside};
    const auto run = [blend, desc](cpu::Context& context, const Step::Inputs& in, void* out) {
      const int64_t count = std::ssize(desc.taps);
      context.ParallelRanges(
          desc.outer * count, desc.inner, [&](int64_t begin, int64_t end, cpu::Buffer&) {
            for (int64_t row = begin; row < end; ++row) {
              const auto& list = desc.taps[row % count];
              blend.Row(list,
                        static_cast<const float*>(in[0]) + row / count * desc.length * desc.inner,
                        desc.inner, list.empty() ? desc.outside : 0,
                        static_cast<float*>(out) + row * desc.inner);
            }
          });
      return absl::OkStatus();
    };
    SPOTTER_RETURN_IF_ERROR(builder.Emit({lines.view}, output, run, work, KernelDesc{desc}));
    return output;
  }

  // The kernel's linear filter has half-pixel coordinates.
  bool IsPlainBilinear(const Axis& axis) const {
    return mode == Mode::kLinear && axis.output % axis.input == 0 &&
           axis.length == static_cast<double>(axis.output) && coordinates <= Coordinates::kPytorch;
  }

  static absl::Status EmitUpsample(PlanBuilder& builder, const Shape& shape, UpsampleMode mode) {
    SPOTTER_ASSIGN_OR_RETURN(const View real, builder.DecodedInput(0));
    SPOTTER_ASSIGN_OR_RETURN(const View input, builder.Nhwc(real));
    SPOTTER_ASSIGN_OR_RETURN(const View output, builder.NewOutput(input.type, shape, ChannelsLast));
    const UpsampleDesc desc = {*input.AsNhwc(),
                               *output.AsNhwc(),
                               {shape[2] / input.shape[2], shape[3] / input.shape[3]},
                               mode};
    return EmitUnary<cpu::Upsample>(builder, desc, input, output);
  }

  // A copy from a view that repeats, which serves codes and integers as they are.
  static absl::Status EmitRepeats(PlanBuilder& builder, const Shape& shape) {
    const View& input = builder.Input(0);
    View repeated = input;
    for (int64_t axis = 0; axis < input.rank(); ++axis)
      repeated = repeated.Repeated(2 * axis + 1, shape[axis] / input.shape[axis]);
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewStoredOutput(input.value_type(), shape, [&](const Shape&) {
                               return StridesLike(input, shape);
                             }));
    return builder.EmitCopy(repeated, *output.Reshaped(repeated.shape));
  }

  absl::Status operator()(PlanBuilder& builder) const {
    const View& input = builder.Input(0);
    if (mode != Mode::kNearest && input.value_type() != DataType::kF32)
      return Unsupported("integers can only be resized by nearest");
    if (input.size() == 0) return Invalid("the input is empty");
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<Axis> axes, ReadAxes(builder));
    Shape shape;
    std::vector<Taps> taps;
    bool repeats = true;
    for (const Axis& axis : axes) {
      shape.push_back(axis.output);
      Taps& along = taps.emplace_back();
      if (axis.output == axis.input && axis.scale == 1 && coordinates != Coordinates::kCrop)
        continue;
      if (std::max(axis.input, axis.output) > kMaxSide)
        return Unsupported("an axis of ", axis.input, " is past the limit of ", kMaxSide);
      for (int64_t i = 0; i < axis.output; ++i) along.push_back(TapsAround(axis, Source(axis, i)));
      repeats = repeats && Repeats(along, axis.input);
      if (axis.output == axis.input && Repeats(along, axis.input)) along.clear();
    }

    const bool picture = axes.size() == 4 && taps[0].empty() && taps[1].empty();
    if (repeats) {
      return picture && input.type == DataType::kF32
                 ? EmitUpsample(builder, shape, UpsampleMode::kNearest)
                 : EmitRepeats(builder, shape);
    }
    if (picture && IsPlainBilinear(axes[2]) && IsPlainBilinear(axes[3]))
      return EmitUpsample(builder, shape, UpsampleMode::kBilinear);

    const Calculator calculate(builder);
    SPOTTER_ASSIGN_OR_RETURN(View result, calculate.Cast(input, DataType::kF32));
    // Innermost first: the axis whose rows are shortest then has the fewest of them.
    for (int64_t axis = input.rank() - 1; axis >= 0; --axis) {
      if (taps[axis].empty()) continue;
      SPOTTER_ASSIGN_OR_RETURN(result, BlendAlong(builder, result, axis, std::move(taps[axis])));
    }
    return builder.SetOutput(calculate.Cast(result, input.value_type()));
  }

  Mode mode = Mode::kNearest;
  // The defaults are those of Upsample, and of Resize before opset 11.
  Coordinates coordinates = Coordinates::kAsymmetric;
  NearestRule rounding = NearestRule::kFloor;
  AspectPolicy policy = AspectPolicy::kStretch;
  bool antialias = false;
  bool exclude_outside = false;
  double cubic_a = 0;
  float outside = 0;
  size_t scales_input = 1;
  std::vector<float> attribute_scales;
  std::optional<Shape> named_axes;
  bool before_opset_19 = true;
};

}  // namespace

absl::StatusOr<Operator> Resize(NodeReader& reader, cpu::Isa /*isa*/) {
  if (reader.node().op == "Upsample" || reader.opset() < 11) {
    return ResizeRule{.mode = reader.Choice<Mode>("mode", {"nearest", "linear"}),
                      .attribute_scales =
                          reader.Find<std::vector<float>>("scales").value_or(std::vector<float>())};
  }
  return ResizeRule{
      .mode = reader.Choice<Mode>("mode", {"nearest", "linear", "cubic"}),
      .coordinates = reader.Choice<Coordinates>(
          "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .rounding = reader.Choice<NearestRule>(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .policy = reader.Choice<AspectPolicy>("keep_aspect_ratio_policy",
                                            {"stretch", "not_larger", "not_smaller"}),
      .antialias = reader.Int("antialias", 0) != 0,
      .exclude_outside = reader.Int("exclude_outside", 0) != 0,
      .cubic_a = reader.Float("cubic_coeff_a", -0.75f),
      .outside = reader.Float("extrapolation_value", 0),
      .scales_input = 2,
      .named_axes = reader.Find<Shape>("axes"),
      .before_opset_19 = reader.opset() < 19};
}

}  // namespace spotter::operators
