#include <algorithm>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"

namespace spotter {
namespace {

bool IsPlainBinary(const Node& node, absl::string_view op) {
  return node.op == op && node.inputs.size() == 2 && node.attributes.empty();
}

bool TakesActivation(const Node& node) {
  constexpr absl::string_view kOps[] = {"Conv", "InstanceNormalization", "Add", "Sub", "Mul",
                                        "Div"};
  return std::ranges::find(kOps, node.op) != std::end(kOps) && node.activation == Activation{} &&
         node.residual_order == Residual::kNone;
}

// `merged` takes the place and the output of `reader`. That is late enough for the inputs of both.
void Replace(Node& reader, Node merged) {
  merged.outputs = reader.outputs;
  reader = std::move(merged);
}

}  // namespace

void FuseSwish(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    for (size_t side = 0; side < 2 && IsPlainBinary(node, "Mul") && node.activation == Activation{};
         ++side) {
      const Node* gate = links.Producer(node.inputs[side], "Sigmoid");
      if (gate == nullptr || !gate->attributes.empty() || gate->input(0) != node.inputs[1 - side])
        continue;
      Replace(node, {.name = node.name, .op = "Swish", .inputs = gate->inputs});
    }
  }
  RemoveDeadNodes(graph);
}

void FuseActivations(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    const Node* producer = links.ExclusiveProducer(node.input(0));
    if (producer == nullptr || !TakesActivation(*producer)) continue;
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
    for (size_t side = 0; side < 2 && IsPlainBinary(node, "Add"); ++side) {
      const Node* conv = links.ExclusiveProducer(node.inputs[side]);
      if (conv == nullptr || conv->op != "Conv" || conv->residual_order != Residual::kNone)
        continue;
      const bool activates_sum = node.activation != Activation{};
      if (activates_sum && conv->activation != Activation{}) continue;

      Node merged = *conv;
      merged.inputs.resize(Node::kResidualInput, kNoValue);
      merged.inputs.push_back(node.inputs[1 - side]);
      merged.residual_order =
          activates_sum ? Residual::kBeforeActivation : Residual::kAfterActivation;
      if (activates_sum) merged.activation = node.activation;
      Replace(node, std::move(merged));
    }
  }
  RemoveDeadNodes(graph);
}

}  // namespace spotter
