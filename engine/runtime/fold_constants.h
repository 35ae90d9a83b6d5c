#pragma once

#include "engine/graph/graph.h"
#include "kernels/cpu/isa.h"

namespace spotter {

// Runs each node whose inputs are all constant, and keeps its outputs as constants.
absl::Status FoldConstants(Graph& graph, cpu::Isa isa);

}  // namespace spotter
