#include "engine/graph/node_reader.h"

#include <algorithm>
#include <limits>

namespace spotter {
namespace {

std::optional<float> ReadClipBound(NodeReader& reader, size_t input, const std::string& name,
                                   float fallback) {
  if (reader.node().input(input) == kNoValue) return reader.Float(name, fallback);
  const HostTensor* bound = reader.Constant(input);
  if (bound == nullptr || bound->type() != DataType::kF32 || bound->size() != 1)
    return std::nullopt;
  return bound->Floats()[0];
}

}  // namespace

Shape NodeReader::Ints(const std::string& name, const Shape& fallback) {
  Shape values = Find<Shape>(name).value_or(fallback);
  if (values.size() == fallback.size()) return values;
  Fail(Unsupported("attribute ", name, " is ", ToString(values), ", but must hold ",
                   fallback.size(), " values"));
  return fallback;
}

int NodeReader::ChoiceIndex(const std::string& name,
                            std::initializer_list<absl::string_view> choices) {
  const std::string value = Text(name, std::string(*choices.begin()));
  const auto* found = std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  Fail(Unsupported(name, " ", Quoted(value), " is not supported"));
  return 0;
}

absl::Status NodeReader::Finish() const {
  SPOTTER_RETURN_IF_ERROR(status_);
  for (const auto& [name, value] : node_.attributes) {
    if (!read_.contains(name)) return Unsupported("attribute ", Quoted(name), " is not supported");
  }
  return absl::OkStatus();
}

std::optional<Activation> ReadActivation(NodeReader& reader) {
  using enum Activation::Kind;
  const std::string& op = reader.node().op;
  if (op == "Relu") return Activation::Relu();
  if (op == "Sigmoid") return Activation{kSigmoid};
  if (op == "LeakyRelu") return Activation{kLeakyRelu, reader.Float("alpha", 0.01f)};
  if (op == "HardSigmoid")
    return Activation{kHardSigmoid, reader.Float("alpha", 0.2f), reader.Float("beta", 0.5f)};
  if (op == "HardSwish") return Activation{kHardSwish, 1.0f / 6, 0.5f};
  if (op == "Swish" && reader.Float("alpha", 1) == 1) return Activation{kSilu};
  if (op == "Mish") return Activation{kMish};
  if (op == "Gelu" && reader.Choice("approximate", {"none", "tanh"}) == 0) return Activation{kGelu};
  if (op == "Clip") {
    using Limits = std::numeric_limits<float>;
    const std::optional<float> low = ReadClipBound(reader, 1, "min", Limits::lowest());
    const std::optional<float> high = ReadClipBound(reader, 2, "max", Limits::max());
    if (low && high) return Activation{kClamp, *low, *high};
  }
  return std::nullopt;
}

std::optional<DataType> ReadOutputType(NodeReader& reader) {
  const std::optional<DataType> type = reader.Find<DataType>("output_dtype");
  return type == DataType::kNone ? std::nullopt : type;
}

WindowRule WindowRule::Read(NodeReader& reader) {
  const auto list = [&](const char* name) { return reader.Find<Shape>(name).value_or(Shape()); };
  WindowRule rule = {
      list("kernel_shape"), list("strides"), list("dilations"), list("pads"),
      reader.Choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})};
  if (rule.auto_pad != AutoPad::kOff && rule.pads != Shape(rule.pads.size()))
    reader.Fail(Invalid("both pads and auto_pad are set"));
  return rule;
}

absl::StatusOr<std::vector<AxisWindow>> WindowRule::ForKernel(const Shape& kernel) const {
  const size_t rank = kernel.size();
  if (!kernel_shape.empty() && kernel_shape != kernel)
    return Invalid("kernel_shape is not the weights' ", ToString(kernel));
  const auto fits = [](const Shape& values, size_t count) {
    return values.empty() || values.size() == count;
  };
  if (rank == 0 || !fits(strides, rank) || !fits(dilations, rank) || !fits(pads, 2 * rank))
    return Invalid("strides, dilations or pads do not fit a kernel of ", rank, " axes");
  std::vector<AxisWindow> axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    const AxisWindow& axis = axes[i] = {
        kernel[i], strides.empty() ? 1 : strides[i], dilations.empty() ? 1 : dilations[i],
        pads.empty() ? 0 : pads[i], pads.empty() ? 0 : pads[rank + i]};
    SPOTTER_RETURN_IF_ERROR(Validate(ToWindow({axis}), {1, axis.kernel}));
  }
  return axes;
}

absl::StatusOr<std::vector<AxisWindow>> WindowRule::Resolve(const Shape& kernel,
                                                            const Shape& input) const {
  if (input.size() != kernel.size() + 2)
    return Invalid("the input is ", ToString(input), ", but the kernel has ", kernel.size(),
                   " axes");
  SPOTTER_ASSIGN_OR_RETURN(std::vector<AxisWindow> axes, ForKernel(kernel));
  for (size_t i = 0; i < axes.size() && pads_same(); ++i) {
    AxisWindow& axis = axes[i];
    const int64_t last_start = (CeilDiv(input[i + 2], axis.stride) - 1) * axis.stride;
    const int64_t total = std::max<int64_t>(last_start + axis.span() - input[i + 2], 0);
    axis.before = auto_pad == AutoPad::kSameUpper ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
  }
  return axes;
}

Window ToWindow(const std::vector<AxisWindow>& axes) {
  const AxisWindow y = axes.size() == 2 ? axes[0] : AxisWindow();
  const AxisWindow& x = axes.back();
  return {{y.stride, x.stride}, {y.dilation, x.dilation}, {y.before, x.before}, {y.after, x.after}};
}

}  // namespace spotter
