#include <algorithm>
#include <cmath>
#include <span>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"

namespace spotter {
namespace {

// y = x * scale + shift, per output channel. An empty scale is all ones.
struct Affine {
  std::vector<float> scale;
  std::vector<float> shift;
};

// A Conv or MatMul with constant weights and nothing fused.
struct Linear {
  static std::optional<Linear> Of(const Graph& graph, const Node* node) {
    if (node == nullptr || node->activation != Activation{} ||
        node->residual_order != Residual::kNone)
      return std::nullopt;
    const HostTensor* weights = graph.Constant(node->input(1));
    const HostTensor* bias = graph.Constant(node->input(2));
    if (weights == nullptr || weights->size() == 0) return std::nullopt;
    const size_t rank = weights->shape().size();
    const bool is_conv = node->op == "Conv" && rank > 2;
    if (!is_conv && (node->op != "MatMul" || rank != 2)) return std::nullopt;
    const int64_t channels = weights->shape()[is_conv ? 0 : 1];
    const bool float_bias =
        bias != nullptr && bias->desc() == TensorDesc{DataType::kF32, {channels}};
    if (node->input(2) != kNoValue && !float_bias) return std::nullopt;
    return Linear{weights, bias, channels, is_conv, is_conv ? rank - 2 : 0};
  }

  // Of a constant that has one value per channel, or one for all.
  std::optional<std::vector<float>> PerChannel(const HostTensor* tensor) const {
    if (tensor == nullptr || tensor->type() != DataType::kF32) return std::nullopt;
    const Shape& shape = tensor->shape();
    if (shape.size() > (is_conv ? axes_after + 2 : 1)) return std::nullopt;
    if (tensor->size() == 1) return std::vector(channels, tensor->Floats()[0]);
    const bool fits = tensor->size() == channels && shape.size() > axes_after &&
                      shape[shape.size() - 1 - axes_after] == channels;
    return fits ? std::optional(tensor->Floats()) : std::nullopt;
  }

  const HostTensor* weights;
  const HostTensor* bias;
  int64_t channels;
  bool is_conv;
  size_t axes_after;  // The output's channel axis.
};

std::optional<Affine> ReadBatchNorm(const Graph& graph, const Node& node, const Linear& linear) {
  NodeReader reader(graph, node);
  const double epsilon = reader.Float("epsilon", 1e-5f);
  reader.Ignore("momentum");
  if (!linear.is_conv || node.outputs.size() != 1 || reader.Int("training_mode", 0) != 0 ||
      reader.Int("spatial", 1) != 1 || graph.opset < 7 || !reader.Finish().ok()) {
    return std::nullopt;
  }
  std::vector<float> inputs[4];
  for (size_t i = 0; i < std::size(inputs); ++i) {
    const HostTensor* tensor = reader.Constant(i + 1);
    if (tensor == nullptr || tensor->shape() != Shape{linear.channels}) return std::nullopt;
    inputs[i] = tensor->Floats();
  }
  auto& [scale, shift, mean, variance] = inputs;
  for (int64_t k = 0; k < linear.channels; ++k) {
    scale[k] = static_cast<float>(scale[k] / std::sqrt(variance[k] + epsilon));
    shift[k] -= mean[k] * scale[k];
  }
  return Affine{scale, shift};
}

// What `node` does to its input at `side`.
std::optional<Affine> ReadAffine(const Graph& graph, const Node& node, size_t side,
                                 const Linear& linear) {
  if (node.op == "BatchNormalization" && side == 0) return ReadBatchNorm(graph, node, linear);
  const bool adds = IsPlainBinary(node, "Add");
  if (!adds && !IsPlainBinary(node, "Mul")) return std::nullopt;
  const auto values = linear.PerChannel(graph.Constant(node.input(1 - side)));
  if (!values) return std::nullopt;
  return adds ? Affine{{}, *values} : Affine{*values, std::vector<float>(linear.channels)};
}

void Apply(Graph& graph, const Linear& linear, Affine affine, Node& node) {
  for (int64_t k = 0; k < linear.channels && linear.bias != nullptr; ++k)
    affine.shift[k] += linear.bias->data<float>()[k] * (affine.scale.empty() ? 1 : affine.scale[k]);
  if (!affine.scale.empty()) {
    HostTensor weights = *linear.weights;
    const int64_t run = linear.is_conv ? weights.size() / linear.channels : 1;
    auto* value = weights.data<float>();
    for (int64_t i = 0; i < weights.size() / run; ++i, value += run) {
      const float scale = affine.scale[i % linear.channels];
      for (float& weight : std::span(value, run)) weight *= scale;
    }
    node.inputs[1] = graph.AddConstant(node.name + "/weights", std::move(weights));
  }
  node.inputs.resize(std::max<size_t>(node.inputs.size(), 3), kNoValue);
  node.inputs[2] = graph.AddConstant(node.name + "/bias", HostTensor::Of(affine.shift));
}

}  // namespace

void FoldAffine(Graph& graph) {
  // Many nodes may share one tensor of weights, and each gets a copy of its own.
  int64_t bytes_left = int64_t{2} << 30;
  const Links links(graph);
  for (Node& node : graph.nodes) {
    for (const size_t side : {0, 1}) {
      const Node* producer = links.ExclusiveProducer(node.input(side));
      const std::optional<Linear> linear = Linear::Of(graph, producer);
      const std::optional<Affine> affine =
          linear ? ReadAffine(graph, node, side, *linear) : std::nullopt;
      if (!affine) continue;
      const bool scalable =
          linear->weights->type() == DataType::kF32 &&
          std::ranges::all_of(affine->scale, [](float s) { return std::isfinite(s); });
      if (!affine->scale.empty() && (!scalable || (bytes_left -= linear->weights->byte_size()) < 0))
        continue;
      Replace(node, *producer);
      Apply(graph, *linear, *affine, node);
      break;
    }
  }
  RemoveDeadNodes(graph);
}

}  // namespace spotter
