// ONNX's Resize has many rules for where an output pixel lies. A node runs if, at its sizes, its
// rule picks the same taps as one of the kernels. Any other is refused.

#include <algorithm>
#include <cmath>

#include <absl/strings/escaping.h>

#include "engine/runtime/operators/factories.h"
#include "kernels/cpu/resize.h"
#include "kernels/cpu/upsample.h"

namespace spotter::operators {
namespace {

constexpr int64_t kMaxSide = 1 << 16;

struct Axis {
  int64_t input;
  int64_t output;
  double scale;
};

struct ResizeRule {
  // The input coordinate of an output pixel.
  double Source(const Axis& axis, int64_t index) const {
    const auto x = static_cast<double>(index);
    if (coordinates == "asymmetric") return x / axis.scale;
    if (coordinates != "half_pixel" && axis.output == 1) return 0;
    if (coordinates == "align_corners")
      return x * static_cast<double>(axis.input - 1) / static_cast<double>(axis.output - 1);
    return (x + 0.5) / axis.scale - 0.5;
  }

  double Round(double x) const {
    if (rounding == "floor") return std::floor(x);
    if (rounding == "ceil") return std::ceil(x);
    return rounding == "round_prefer_ceil" ? std::floor(x + 0.5) : std::ceil(x - 0.5);
  }

  bool MatchesKernel(const Axis& axis) const {
    const auto clamp = [&](double x) {
      return std::clamp(x, 0.0, static_cast<double>(axis.input - 1));
    };
    const double ratio = static_cast<double>(axis.input) / static_cast<double>(axis.output);
    for (int64_t i = 0; i < axis.output; ++i) {
      const int64_t nearest_tap = i * axis.input / axis.output;
      const double wanted = linear ? Source(axis, i) : Round(Source(axis, i));
      const double computed =
          linear ? (static_cast<double>(i) + 0.5) * ratio - 0.5 : static_cast<double>(nearest_tap);
      if (std::abs(clamp(wanted) - clamp(computed)) > 1e-5) return false;
    }
    return true;
  }

  absl::StatusOr<std::vector<Axis>> ReadAxes(PlanBuilder& builder, const Shape& shape) const {
    std::vector<float> scales = attribute_scales;
    if (builder.HasInput(scales_input)) {
      SPOTTER_ASSIGN_OR_RETURN(const auto tensor, builder.Evaluate(builder.Input(scales_input)));
      scales = tensor->Floats();
    }
    SPOTTER_ASSIGN_OR_RETURN(const std::optional<Shape> given_sizes, builder.Integers(3));
    const Shape sizes = given_sizes.value_or(Shape());
    if (scales.size() + sizes.size() != 4 || scales.empty() == sizes.empty())
      return Invalid("it needs either 4 scales or 4 sizes");
    std::vector<Axis> axes;
    for (size_t i = 0; i < 4; ++i) {
      const auto input = static_cast<float>(shape[i]);
      // In float, as exporters and other runtimes do it: 10 * 0.7f must give 7.
      const float output =
          sizes.empty() ? std::floor(input * scales[i]) : static_cast<float>(sizes[i]);
      if (!(output >= 1 && output <= kMaxSide))
        return Invalid("axis ", i, " would become ", output, " long; 1 to ", kMaxSide,
                       " is supported");
      axes.push_back({shape[i], static_cast<int64_t>(output),
                      sizes.empty() ? scales[i] : double{output} / input});
    }
    if (axes[0].scale != 1 || axes[1].scale != 1)
      return Unsupported("only height and width can be resized");
    return axes;
  }

  absl::Status operator()(PlanBuilder& builder) const {
    SPOTTER_ASSIGN_OR_RETURN(const View input, builder.Nhwc(builder.Input(0)));
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<Axis> axes, ReadAxes(builder, input.shape));
    const Axis& y = axes[2];
    const Axis& x = axes[3];
    const Shape shape = {input.shape[0], input.shape[1], y.output, x.output};
    if (!MatchesKernel(y) || !MatchesKernel(x)) {
      return Unsupported(linear ? "linear" : "nearest", " with ", coordinates,
                         " coordinates is not supported from ", ToString(input.shape), " to ",
                         ToString(shape));
    }
    SPOTTER_ASSIGN_OR_RETURN(const View output,
                             builder.NewOutput(DataType::kF32, shape, NhwcStrides));
    if (y.output % y.input == 0 && x.output % x.input == 0) {
      const UpsampleDesc desc = {*input.AsNhwc(),
                                 *output.AsNhwc(),
                                 {y.output / y.input, x.output / x.input},
                                 linear ? UpsampleMode::kBilinear : UpsampleMode::kNearest};
      return EmitUnary(builder, cpu::Upsample::Create(desc, builder.isa()), input, output);
    }
    const ResizeDesc desc = {*input.AsNhwc(), *output.AsNhwc(),
                             linear ? ResizeMode::kLinear : ResizeMode::kNearest};
    return EmitUnary(builder, cpu::Resize::Create(desc, builder.isa()), input, output);
  }

  bool linear = false;
  // The defaults are those of Upsample, and of Resize before opset 11.
  std::string coordinates = "asymmetric";
  std::string rounding = "floor";
  size_t scales_input = 1;
  std::vector<float> attribute_scales;
};

// An attribute that must be one of `choices`, of which the first is its default.
std::string ReadChoice(NodeReader& reader, const std::string& name,
                       std::initializer_list<const char*> choices) {
  std::string value = reader.Text(name, *choices.begin());
  if (std::find(choices.begin(), choices.end(), value) == choices.end()) {
    reader.Fail(Unsupported(name, " \"", absl::Utf8SafeCEscape(value), "\" is not supported"));
  }
  return value;
}

}  // namespace

absl::StatusOr<Operator> Resize(NodeReader& reader, cpu::Isa /*isa*/) {
  ResizeRule rule = {.linear = ReadChoice(reader, "mode", {"nearest", "linear"}) == "linear"};
  if (reader.node().op == "Upsample" || reader.opset() < 11) {
    rule.attribute_scales =
        reader.Find<std::vector<float>>("scales").value_or(std::vector<float>());
    return rule;
  }
  rule.scales_input = 2;
  rule.coordinates =
      ReadChoice(reader, "coordinate_transformation_mode",
                 {"half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"});
  rule.rounding = ReadChoice(reader, "nearest_mode",
                             {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  ReadChoice(reader, "keep_aspect_ratio_policy", {"stretch"});
  if (reader.Int("antialias", 0) != 0) return Unsupported("antialias is not supported");
  // These act only on cubic filters and on cropping.
  for (const char* name : {"cubic_coeff_a", "exclude_outside", "extrapolation_value"})
    reader.Ignore(name);
  return rule;
}

}  // namespace spotter::operators
