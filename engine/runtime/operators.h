#pragma once

#include <string>
#include <vector>

#include "engine/graph/node_reader.h"
#include "engine/runtime/plan_builder.h"

namespace spotter {

// An operator that a file may use.
struct OperatorInfo {
  absl::string_view op;
  std::vector<DataType> types;  // Of its data.
  absl::string_view limits;     // The forms that are refused, in words.
};

// In alphabetical order.
std::vector<OperatorInfo> SupportedOperators();
bool IsSupported(absl::string_view op);

// The operator is supported, with that many inputs and outputs.
absl::Status CheckOperator(const Node& node);

// Does all that needs no input shape: reads the attributes and packs the weights. Inputs that were
// packed are taken off the node, so that the graph can let them go.
absl::StatusOr<Operator> PrepareOperator(const Graph& graph, Node& node, cpu::Isa isa);

}  // namespace spotter
