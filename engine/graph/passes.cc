#include "engine/graph/passes.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace spotter {

void RemoveDeadNodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId value : graph.outputs) needed[value] = true;
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId value) {
      return needed[value] && graph.Constant(value) == nullptr;
    });
  };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (is_dead(node)) continue;
    for (const ValueId value : node.inputs) {
      if (value != kNoValue) needed[value] = true;
    }
  }
  std::erase_if(graph.nodes, is_dead);
  for (size_t value = 0; value < needed.size(); ++value) {
    if (!needed[value]) graph.values[value].constant.reset();
  }
}

void RemoveIdentities(Graph& graph) {
  std::vector<ValueId> origins(graph.values.size());
  std::ranges::iota(origins, 0);
  for (Node& node : graph.nodes) {
    for (ValueId& input : node.inputs) input = input == kNoValue ? input : origins[input];
    if (node.op == "Identity" && node.attributes.empty() && node.inputs[0] != kNoValue)
      origins[node.outputs[0]] = node.inputs[0];
  }
  RemoveDeadNodes(graph);
}

void Replace(Node& reader, Node merged) {
  merged.outputs = reader.outputs;
  reader = std::move(merged);
}

bool IsPlainBinary(const Node& node, absl::string_view op) {
  return node.op == op && node.inputs.size() == 2 && node.attributes.empty() &&
         node.activation == Activation{} && std::ranges::count(node.inputs, kNoValue) == 0;
}

}  // namespace spotter
