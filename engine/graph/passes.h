#pragma once

// Rewrites that keep a graph's results. Each leaves alone what it does not fully understand, and
// ends with RemoveDeadNodes.

#include "engine/graph/graph.h"

namespace spotter {

// Drops the nodes and constants that no output depends on.
void RemoveDeadNodes(Graph& graph);

// x * Sigmoid(x) becomes Swish(x).
void FuseSwish(Graph& graph);

// An activation moves into the Conv, InstanceNormalization or arithmetic that feeds it.
void FuseActivations(Graph& graph);

// An Add moves into the Conv that feeds it.
void FuseResiduals(Graph& graph);

// The stem of YOLOX and early YOLOv5 cuts the picture into its four pixel phases, stacks them and
// convolves. That is one Conv on the picture itself, with twice the kernel and stride.
void FoldFocus(Graph& graph);

// All of the above.
void Optimize(Graph& graph);

}  // namespace spotter
