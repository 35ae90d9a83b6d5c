#include "engine/quantize/layers.h"

#include <cmath>
#include <set>

#include "engine/quantize/graph_editor.h"

namespace spotter::quantize {
namespace {

// Narrower or smaller layers take no time. They are the box and objectness outputs, and gates
// computed from a whole map, where an error spreads furthest.
constexpr int64_t kLeastFilters = 8;
constexpr int64_t kLeastPixels = 2;

class LayerFinder {
 public:
  LayerFinder(const onnx::GraphProto& graph, const Graph& folded) : graph_(graph) {
    for (const Value& value : folded.values) {
      if (value.constant != nullptr) constants_[value.name] = value.constant.get();
    }
    for (int index = 0; index < graph.node_size(); ++index) {
      for (const std::string& input : graph.node(index).input()) readers_[input].push_back(index);
    }
    for (const onnx::ValueInfoProto& output : graph.output()) readers_.erase(output.name());
  }

  std::optional<Layer> At(int index, int64_t macs) const {
    const onnx::NodeProto& node = graph_.node(index);
    // A depthwise layer waits for memory, and its channels differ too much to share a scale.
    if (node.op_type() != "Conv" || IntAttribute(node, "group", 1) != 1) return std::nullopt;
    const HostTensor* weights = Constant(node, 1);
    const HostTensor* bias = Constant(node, 2);
    const bool has_bias = node.input_size() > 2 && !node.input(2).empty();
    if (weights == nullptr || (has_bias && bias == nullptr)) return std::nullopt;
    const Shape& shape = weights->shape();
    if (shape.size() != 4 || shape[0] < kLeastFilters || macs < kLeastPixels * weights->size()) {
      return std::nullopt;
    }
    Layer layer = {.name = node.name(),
                   .node = index,
                   .input = node.input(0),
                   .shape = shape,
                   .weights = weights->Floats(),
                   .bias = has_bias ? bias->Floats() : std::vector<float>(shape[0]),
                   .macs = macs};
    const auto readers = readers_.find(node.output(0));
    if (readers != readers_.end() && readers->second.size() == 1) {
      FoldNormalization(readers->second[0], layer);
    }
    return layer;
  }

 private:
  const HostTensor* Constant(const onnx::NodeProto& node, int input) const {
    if (input >= node.input_size()) return nullptr;
    const auto found = constants_.find(node.input(input));
    return found != constants_.end() ? found->second : nullptr;
  }

  void FoldNormalization(int index, Layer& layer) const {
    const onnx::NodeProto& node = graph_.node(index);
    if (node.op_type() != "BatchNormalization" || node.output_size() != 1) return;
    enum { kGain, kOffset, kMean, kVariance, kCount };
    std::vector<float> values[kCount];
    for (int i = 0; i < kCount; ++i) {
      const HostTensor* tensor = Constant(node, 1 + i);
      if (tensor == nullptr || tensor->size() != layer.shape[0]) return;
      values[i] = tensor->Floats();
    }
    const onnx::AttributeProto* epsilon = FindAttribute(node, "epsilon");
    const size_t depth = layer.weights.size() / layer.bias.size();
    for (size_t f = 0; f < layer.bias.size(); ++f) {
      const float gain = values[kGain][f] / std::sqrt(values[kVariance][f] +
                                                      (epsilon != nullptr ? epsilon->f() : 1e-5f));
      for (float& weight : std::span(layer.weights).subspan(f * depth, depth)) weight *= gain;
      layer.bias[f] = (layer.bias[f] - values[kMean][f]) * gain + values[kOffset][f];
    }
    layer.normalization = index;
  }

  const onnx::GraphProto& graph_;
  std::map<std::string, const HostTensor*> constants_;
  std::map<std::string, std::vector<int>> readers_;  // Of the values that are not outputs.
};

}  // namespace

std::vector<std::string> WeightNames(const onnx::GraphProto& graph) {
  std::set<std::string> names;
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.op_type() != "Conv" && node.op_type() != "BatchNormalization") continue;
    names.insert(node.input().begin() + 1, node.input().end());
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::vector<Layer> FindLayers(const onnx::GraphProto& graph, const Graph& folded,
                              const std::map<std::string, int64_t>& macs) {
  const LayerFinder finder(graph, folded);
  std::vector<Layer> layers;
  for (int index = 0; index < graph.node_size(); ++index) {
    const auto work = macs.find(graph.node(index).name());
    if (work == macs.end()) continue;
    if (std::optional<Layer> layer = finder.At(index, work->second)) {
      layers.push_back(*std::move(layer));
    }
  }
  return layers;
}

}  // namespace spotter::quantize
