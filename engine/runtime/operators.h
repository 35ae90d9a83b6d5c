#pragma once

#include <vector>

#include "engine/graph/node_reader.h"
#include "engine/runtime/plan_builder.h"

namespace spotter {

// The operator is supported, with that many inputs and outputs.
absl::Status CheckOperator(const Node& node);

// Does all that needs no input shape: reads the attributes and packs the weights. Inputs that were
// packed are taken off the node, so that the graph can let them go.
absl::StatusOr<Operator> PrepareOperator(const Graph& graph, Node& node, cpu::Isa isa);

// The supported ONNX operators, in alphabetical order.
std::vector<absl::string_view> OperatorNames();

}  // namespace spotter
