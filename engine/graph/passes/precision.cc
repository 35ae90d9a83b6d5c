#include <algorithm>
#include <ranges>

#include "engine/graph/passes.h"

namespace spotter {
namespace {

bool IsAmong(const Node& node, std::initializer_list<absl::string_view> ops) {
  return std::ranges::contains(ops, node.op);
}

// It takes and gives BF16 at no cost, and its result is no better than its input.
bool Carries(const Node& node) {
  return IsAmong(node, {"Add", "Clip", "Concat", "HardSwish", "Identity", "LeakyRelu", "Mish",
                        "Mul", "PRelu", "Relu", "Reshape", "Resize", "Slice", "Split", "Swish",
                        "Transpose", "Upsample"}) ||
         (node.op == "MaxPool" && node.outputs.size() == 1);
}

// Those of its inputs that hold data, and not shapes or weights.
size_t DataInputs(const Node& node) {
  return IsAmong(node, {"Add", "Concat", "Mul"}) ? node.inputs.size() : 1;
}

}  // namespace

void DropDynamicQuantization(Graph& graph) {
  const Links links(graph);
  for (Node& conv : graph.nodes) {
    if (conv.op != "Conv" || conv.input(Node::kScaleInput) == kNoValue) continue;
    const HostTensor& codes = *graph.Constant(conv.inputs[1]);
    const float shift = codes.type() == DataType::kS8 ? 128 : 0;
    HostTensor weights = codes.As(DataType::kF32);
    const int64_t depth = weights.size() / weights.shape()[0];
    for (int64_t i = 0; i < weights.size(); ++i) {
      const auto [scale, zero] = conv.filter_quantization[i / depth];
      float& weight = weights.data<float>()[i];
      weight = (weight + shift - static_cast<float>(zero)) * scale;
    }
    conv.inputs[0] = links.Producer(conv.inputs[0], "DynamicQuantizeLinear")->inputs[0];
    conv.inputs[1] = graph.AddConstant(conv.name + " weights", std::move(weights));
    conv.inputs.resize(Node::kScaleInput);
    conv.filter_quantization.clear();
  }
  RemoveDeadNodes(graph);
}

void NarrowPictures(Graph& graph) {
  const auto is_float_conv = [](const Node& node) {
    return node.op == "Conv" && node.filter_quantization.empty();
  };
  std::vector<bool> precise(graph.values.size());
  for (const ValueId value : graph.outputs) precise[value] = true;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool feeds_precise = std::ranges::any_of(node.outputs, [&](ValueId value) {
      return precise[value] || graph.values[value].quantization;
    });
    // These add up many values, and so their errors cancel.
    const bool sums = is_float_conv(node) ||
                      IsAmong(node, {"GlobalAveragePool", "InstanceNormalization", "Shape"});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool residual = node.op == "Conv" && i == Node::kResidualInput;
      const bool passes = i < DataInputs(node) && (sums || (Carries(node) && !feeds_precise));
      if (node.inputs[i] != kNoValue && !(residual ? !feeds_precise : passes))
        precise[node.inputs[i]] = true;
    }
  }

  const auto is_narrow = [&](ValueId value) {
    return value != kNoValue && graph.values[value].bfloat;
  };
  for (Node& node : graph.nodes) {
    const bool fed =
        std::any_of(node.inputs.begin(), node.inputs.begin() + DataInputs(node), is_narrow);
    node.may_round_operands =
        is_float_conv(node) &&
        (fed || std::ranges::count(graph.inputs, node.inputs[0], &GraphInput::value) > 0);
    const bool makes =
        is_float_conv(node) || (fed && (Carries(node) || node.op == "InstanceNormalization"));
    for (const ValueId value : node.outputs)
      graph.values[value].bfloat = makes && !precise[value] && !graph.values[value].quantization;
  }
}

}  // namespace spotter
