#include <algorithm>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"

namespace spotter {
namespace {

bool TakesActivation(const Graph& graph, const Node& node) {
  constexpr absl::string_view kOps[] = {"Add",
                                        "BatchNormalization",
                                        "Conv",
                                        "Div",
                                        "GroupNormalization",
                                        "InstanceNormalization",
                                        "Mul",
                                        "Sub"};
  const HostTensor* weights = graph.Constant(node.input(1));
  const bool dense = node.op == "MatMul" && weights != nullptr && weights->shape().size() == 2 &&
                     weights->size() != 0;
  return (dense || std::ranges::find(kOps, node.op) != std::end(kOps)) &&
         node.activation == Activation{} && node.residual_order == Residual::kNone;
}

}  // namespace

void FuseActivations(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    const Node* producer = links.ExclusiveProducer(node.input(0));
    if (producer == nullptr || !TakesActivation(graph, *producer)) continue;
    NodeReader reader(graph, node);
    const std::optional<Activation> activation = ReadActivation(reader);
    if (!activation || !reader.Finish().ok()) continue;
    Replace(node, *producer);
    node.activation = *activation;
  }
  RemoveDeadNodes(graph);
}

void FuseResiduals(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    for (size_t side = 0; side < 2 && node.op == "Add" && node.attributes.empty(); ++side) {
      const Node* conv = links.ExclusiveProducer(node.inputs[side], "Conv");
      if (conv == nullptr || conv->residual_order != Residual::kNone ||
          node.inputs[1 - side] == kNoValue)
        continue;
      const bool activates_sum = node.activation != Activation{};
      if (activates_sum && conv->activation != Activation{}) continue;

      Node merged = *conv;
      merged.inputs.resize(std::max(merged.inputs.size(), Node::kResidualInput + 1), kNoValue);
      merged.inputs[Node::kResidualInput] = node.inputs[1 - side];
      merged.residual_order =
          activates_sum ? Residual::kBeforeActivation : Residual::kAfterActivation;
      if (activates_sum) merged.activation = node.activation;
      Replace(node, std::move(merged));
    }
  }
  RemoveDeadNodes(graph);
}

}  // namespace spotter
