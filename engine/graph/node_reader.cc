#include "engine/graph/node_reader.h"

#include <algorithm>
#include <limits>

#include <absl/strings/escaping.h>

namespace spotter {
namespace {

float ReadClipBound(NodeReader& reader, size_t input, const std::string& name, float fallback) {
  if (reader.node().input(input) == kNoValue) return reader.Float(name, fallback);
  const HostTensor* bound = reader.Constant(input);
  if (bound != nullptr && bound->size() == 1) return bound->Floats()[0];
  reader.Fail(Unsupported(name, " must be a constant scalar"));
  return fallback;
}

}  // namespace

Shape NodeReader::Ints(const std::string& name, const Shape& fallback) {
  Shape values = Find<Shape>(name).value_or(fallback);
  if (values.size() == fallback.size()) return values;
  Fail(Unsupported("attribute ", name, " is ", ToString(values), ", but must hold ",
                   fallback.size(), " values"));
  return fallback;
}

absl::Status NodeReader::Finish() const {
  SPOTTER_RETURN_IF_ERROR(status_);
  for (const auto& [name, value] : node_.attributes) {
    if (!read_.contains(name))
      return Unsupported("attribute ", absl::Utf8SafeCEscape(name), " is not supported");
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
  if (op == "Swish") {
    if (reader.Float("alpha", 1) != 1) reader.Fail(Unsupported("alpha must be 1"));
    return Activation{kSilu};
  }
  if (op == "Clip") {
    using Limits = std::numeric_limits<float>;
    return Activation{kClamp, ReadClipBound(reader, 1, "min", Limits::lowest()),
                      ReadClipBound(reader, 2, "max", Limits::max())};
  }
  return std::nullopt;
}

WindowRule WindowRule::Read(NodeReader& reader) {
  const Shape strides = reader.Ints("strides", {1, 1});
  const Shape dilations = reader.Ints("dilations", {1, 1});
  const Shape pads = reader.Ints("pads", {0, 0, 0, 0});
  WindowRule rule = {{{strides[0], strides[1]},
                      {dilations[0], dilations[1]},
                      {pads[0], pads[1]},
                      {pads[2], pads[3]}}};
  const std::string mode = reader.Text("auto_pad", "NOTSET");
  if (mode == "NOTSET") return rule;
  if (pads != Shape(4)) reader.Fail(Invalid("both pads and auto_pad are set"));
  if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    rule.auto_pad = mode == "SAME_UPPER" ? AutoPad::kSameUpper : AutoPad::kSameLower;
  } else if (mode != "VALID") {
    reader.Fail(Invalid("auto_pad is \"", absl::Utf8SafeCEscape(mode), "\""));
  }
  return rule;
}

absl::StatusOr<Window> WindowRule::Resolve(Extent kernel, Extent input) const {
  SPOTTER_RETURN_IF_ERROR(Validate(window, kernel));
  if (auto_pad == AutoPad::kOff) return window;
  Window same = window;
  for (const auto axis : {&Extent::height, &Extent::width}) {
    const int64_t last_start =
        (CeilDiv(input.*axis, window.stride.*axis) - 1) * window.stride.*axis;
    const int64_t total =
        std::max<int64_t>(last_start + SpanOf(kernel, window.dilation).*axis - input.*axis, 0);
    same.pad_before.*axis = auto_pad == AutoPad::kSameUpper ? total / 2 : total - total / 2;
    same.pad_after.*axis = total - same.pad_before.*axis;
  }
  return same;
}

}  // namespace spotter
