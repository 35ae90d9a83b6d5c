#include "engine/runtime/fold_constants.h"

#include <algorithm>

#include "engine/graph/passes.h"
#include "engine/runtime/operators.h"

namespace spotter {

absl::Status FoldConstants(Graph& graph, cpu::Isa isa) {
  RemoveDeadNodes(graph);
  PlanBuilder builder(graph, isa);
  for (Node& node : graph.nodes) {
    const auto known = [&](ValueId value) {
      return value == kNoValue || graph.Constant(value) != nullptr;
    };
    if (!std::ranges::all_of(node.inputs, known)) continue;
    SPOTTER_ASSIGN_OR_RETURN(const Operator op, PrepareOperator(graph, node, isa));
    SPOTTER_RETURN_IF_ERROR(builder.Lower(node, op));
    for (const ValueId value : node.outputs) {
      SPOTTER_ASSIGN_OR_RETURN(graph.values[value].constant, builder.Evaluate(builder.Find(value)));
    }
  }
  RemoveDeadNodes(graph);
  return absl::OkStatus();
}

}  // namespace spotter
