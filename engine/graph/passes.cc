#include "engine/graph/passes.h"

#include <algorithm>

namespace spotter {

void RemoveDeadNodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId value : graph.outputs) needed[value] = true;
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId value) {
      return needed[value] && graph.Constant(value) == nullptr;
    });
  };
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile libstdc++'s views.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_dead(*node)) continue;
    for (const ValueId value : node->inputs) {
      if (value != kNoValue) needed[value] = true;
    }
  }
  std::erase_if(graph.nodes, is_dead);
  for (size_t value = 0; value < needed.size(); ++value) {
    if (!needed[value]) graph.values[value].constant.reset();
  }
}

void Optimize(Graph& graph) {
  FoldFocus(graph);
  FuseSwish(graph);
  FuseActivations(graph);
  FuseResiduals(graph);
}

}  // namespace spotter
