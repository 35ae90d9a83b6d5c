#pragma once

#include "engine/runtime/plan_builder.h"

namespace spotter {

// Runs all the passes in their order. Two of them are here, since they need the operators to
// compute: folding constants, and tabulating functions of codes.
absl::Status Optimize(Graph& graph, cpu::Isa isa, const PlanLimits& limits);

}  // namespace spotter
