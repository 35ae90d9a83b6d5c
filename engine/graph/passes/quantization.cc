// The kernels know only unsigned codes. Signed ones, and their zero, count as 128 more.

#include <algorithm>
#include <cmath>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"
#include "kernels/convolution.h"

namespace spotter {
namespace {

bool IsByte(DataType type) { return type == DataType::kU8 || type == DataType::kS8; }

// One entry per scale. Empty unless all are constant and suit the kernels.
std::vector<Quantization> ReadCodes(const Graph& graph, ValueId scale, ValueId zero,
                                    DataType type) {
  const HostTensor* scales = graph.Constant(scale);
  const HostTensor* zeros = graph.Constant(zero);
  if (scales == nullptr || scales->type() != DataType::kF32 || scales->shape().size() > 1 ||
      (zero != kNoValue &&
       (zeros == nullptr || zeros->type() != type || zeros->size() != scales->size()))) {
    return {};
  }
  const Shape given = zeros != nullptr ? zeros->Integers() : Shape(scales->size());
  std::vector<Quantization> codes;
  for (const float step : scales->Floats()) {
    if (!std::isnormal(step) || step < 0) return {};
    codes.push_back(
        {step, static_cast<int32_t>(given[codes.size()]) + (type == DataType::kS8 ? 128 : 0)});
  }
  return codes;
}

// Reads the attributes of a QuantizeLinear or DequantizeLinear that make no difference without
// blocks. False if there are others.
bool IsUnblocked(NodeReader& reader) {
  for (const char* name : {"axis", "saturate", "output_dtype"}) reader.Ignore(name);
  return reader.Int("block_size", 0) == 0 && reader.Int("precision", 0) <= 1 &&
         reader.Finish().ok();
}

// The type of the codes that a QuantizeLinear makes or a DequantizeLinear takes, if it tells.
DataType TypeOfCodes(const Graph& graph, const Node& node) {
  if (node.input(2) != kNoValue) {
    const HostTensor* zero = graph.Constant(node.input(2));
    return zero != nullptr ? zero->type() : DataType::kNone;
  }
  NodeReader reader(graph, node);
  return node.op == "QuantizeLinear" ? ReadOutputType(reader).value_or(DataType::kU8)
                                     : DataType::kNone;
}

std::optional<Quantization> OneScale(const Graph& graph, const Node& node, DataType type) {
  NodeReader reader(graph, node);
  if (!IsByte(type) || node.input(0) == kNoValue || graph.Constant(node.input(0)) != nullptr ||
      !IsUnblocked(reader)) {
    return std::nullopt;
  }
  const std::vector<Quantization> codes = ReadCodes(graph, node.input(1), node.input(2), type);
  return codes.size() == 1 ? std::optional(codes[0]) : std::nullopt;
}

bool OnlyRearranges(const Node& node) {
  constexpr absl::string_view kOps[] = {"Expand", "Flatten", "Identity",  "Reshape",  "Slice",
                                        "Split",  "Squeeze", "Transpose", "Unsqueeze"};
  return std::ranges::find(kOps, node.op) != std::end(kOps) && node.input(0) != kNoValue;
}

// Gives a Conv these codes for weights, if the integer kernel takes them and gains by it.
bool Adopt(const Graph& graph, Node& conv, ValueId value, std::vector<Quantization> codes) {
  const HostTensor& weights = *graph.Constant(value);
  const Shape& shape = weights.shape();
  if (!IsByte(weights.type()) || shape.size() < 3 || weights.size() == 0) return false;
  if (codes.size() == 1) codes.resize(shape[0], codes[0]);
  const bool depthwise = shape[1] == 1 && NodeReader(graph, conv).Int("group", 1) > 1;
  const ConvolutionDesc desc = {
      .weights = {DataType::kQAsymm8, {shape[0], weights.size() / shape[0], 1, 1}},
      .filter_quantization = codes};
  if (codes.empty() || !ValidateFilter(desc).ok()) return false;
  // The float kernel is the faster one there. Only a run's own scale needs the other.
  if (depthwise && conv.input(Node::kScaleInput) == kNoValue) return false;

  conv.inputs[1] = value;
  conv.filter_quantization = std::move(codes);
  return true;
}

// The scales of a DequantizeLinear of a constant, if there is one in all or one per filter.
std::vector<Quantization> FilterCodes(const Graph& graph, const Node* node) {
  const HostTensor* values = node != nullptr ? graph.Constant(node->input(0)) : nullptr;
  if (values == nullptr) return {};
  NodeReader reader(graph, *node);
  const int64_t axis = reader.Int("axis", 1);
  std::vector<Quantization> codes =
      ReadCodes(graph, node->input(1), node->input(2), values->type());
  const bool by_filter = axis == 0 || axis == -std::ssize(values->shape());
  if (!IsUnblocked(reader) || (codes.size() > 1 && !by_filter)) codes.clear();
  return codes;
}

// A bias whose step is that of the sums is added to them, as the file's own arithmetic has it.
void AdoptBias(const Graph& graph, const Links& links, Node& conv, float input_scale) {
  const Node* bias = links.Producer(conv.input(2), "DequantizeLinear");
  const std::vector<Quantization> codes = FilterCodes(graph, bias);
  const std::vector<Quantization>& filters = conv.filter_quantization;
  if (codes.empty() || graph.Constant(bias->input(0))->type() != DataType::kS32 ||
      (codes.size() != 1 && codes.size() != filters.size())) {
    return;
  }
  for (size_t k = 0; k < filters.size(); ++k) {
    const auto [scale, zero] = codes[k % codes.size()];
    if (zero != 0 || std::abs(input_scale * filters[k].scale - scale) > 1e-6f * scale) return;
  }
  // A nearly dead filter can have a bias that leaves the sum no room.
  const auto is_large = [](int64_t code) { return std::abs(code) > 1 << 24; };
  if (std::ranges::none_of(graph.Constant(bias->input(0))->Integers(), is_large))
    conv.inputs[2] = bias->input(0);
}

}  // namespace

void MarkQuantizedValues(Graph& graph) {
  struct Encoded {
    ValueId real;
    DataType type;
  };
  std::map<ValueId, Encoded> sources;  // Of the outputs of QuantizeLinear.
  const auto quantization = [&](ValueId value) -> auto& {
    return graph.values[value].quantization;
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op == "QuantizeLinear") {
      const DataType type = TypeOfCodes(graph, node);
      if (const std::optional<Quantization> one = OneScale(graph, node, type)) {
        if (quantization(node.inputs[0]) != one) {
          const ValueId rounded =
              graph.AddValue({.name = graph.values[node.outputs[0]].name, .quantization = one});
          graph.nodes.push_back({node.name, "Requantize", {node.inputs[0]}, {rounded}});
          node.inputs[0] = rounded;
        }
        sources[node.outputs[0]] = {node.inputs[0], type};
      }
    } else if (node.op == "DequantizeLinear") {
      const auto source = sources.find(node.input(0));
      const bool paired = source != sources.end();
      const std::optional<Quantization> one =
          OneScale(graph, node, paired ? source->second.type : TypeOfCodes(graph, node));
      quantization(node.outputs[0]) = one;
      if (paired && one == quantization(source->second.real))
        Replace(node, {node.name, "Identity", {source->second.real}});
    } else if (OnlyRearranges(node)) {
      for (const ValueId output : node.outputs) quantization(output) = quantization(node.inputs[0]);
    }
    graph.nodes.push_back(std::move(node));
  }
  RemoveIdentities(graph);
}

void AdoptQuantizedWeights(Graph& graph) {
  const Links links(graph);
  for (Node& conv : graph.nodes) {
    if (conv.op != "Conv" || conv.input(0) == kNoValue) continue;
    const std::optional<Quantization> input = graph.values[conv.input(0)].quantization;
    const Node* weights = links.Producer(conv.input(1), "DequantizeLinear");
    std::vector<Quantization> codes = FilterCodes(graph, weights);
    if (input && !codes.empty() && Adopt(graph, conv, weights->input(0), std::move(codes)))
      AdoptBias(graph, links, conv, input->scale);
  }
  RemoveDeadNodes(graph);
}

void FuseDynamicQuantization(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    if (!IsPlainBinary(node, "Mul")) continue;
    const Node* cast = links.ExclusiveProducer(node.inputs[0], "Cast");
    const Node* scales = links.Producer(node.inputs[1], "Mul");
    if (cast == nullptr || scales == nullptr || !IsPlainBinary(*scales, "Mul") ||
        NodeReader(graph, *cast).Find<DataType>("to") != DataType::kF32) {
      continue;
    }
    const Node* sums = links.ExclusiveProducer(cast->input(0), "ConvInteger");
    const Node* input =
        sums != nullptr ? links.Producer(sums->input(0), "DynamicQuantizeLinear") : nullptr;
    if (input == nullptr || !graph.Scalar(scales->inputs[1]) ||
        graph.Constant(sums->input(1)) == nullptr ||
        input->outputs != std::vector{sums->input(0), scales->inputs[0], sums->input(2)}) {
      continue;
    }
    const HostTensor& weights = *graph.Constant(sums->input(1));
    Node conv = {
        sums->name,
        "Conv",
        {input->outputs[0], kNoValue, kNoValue, kNoValue, input->outputs[1], input->outputs[2]},
        {},
        sums->attributes};
    if (Adopt(graph, conv, sums->input(1),
              ReadCodes(graph, scales->inputs[1], sums->input(3), weights.type())))
      Replace(node, std::move(conv));
  }
  RemoveDeadNodes(graph);
}

void AbsorbRequantization(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    if (node.op != "Requantize") continue;
    const Node* producer = links.ExclusiveProducer(node.input(0));
    if (producer != nullptr && !OnlyRearranges(*producer)) Replace(node, *producer);
  }
  RemoveDeadNodes(graph);
}

}  // namespace spotter
