#pragma once

// Rewrites that keep a graph's results. Each leaves alone what it does not fully understand, and
// ends with RemoveDeadNodes.

#include "engine/graph/graph.h"

namespace spotter {

// Drops the nodes and constants that no output depends on.
void RemoveDeadNodes(Graph& graph);

// Readers of an Identity read its input.
void RemoveIdentities(Graph& graph);

// Gemm and the operators on codes, such as QLinearConv, become the plain operators that define
// them. Later passes then have one form to know.
absl::Status ExpandOperators(Graph& graph);

// Patterns

// The spelled-out forms of Swish, HardSwish, Mish and Gelu become those operators.
void RecognizeActivations(Graph& graph);

// Group normalization, which exporters write as an InstanceNormalization between two Reshapes,
// leaves the picture in its layout.
void RecognizeGroupNorm(Graph& graph);

// The stem of YOLOX and early YOLOv5 cuts the picture into its four pixel phases, stacks them and
// convolves. That is one Conv on the picture itself, with twice the kernel and stride.
void FoldFocus(Graph& graph);

// A Concat of all the parts of a Split takes the whole instead.
void RejoinSplits(Graph& graph);

// Fusions

// A BatchNormalization, or a constant factor or addend per channel, goes into the weights and bias
// of the Conv or MatMul that feeds it.
void FoldAffine(Graph& graph);

// Zeros that a Pad puts around a Conv's input become the Conv's own padding.
void FoldPads(Graph& graph);

// An activation moves into the Conv, MatMul, normalization or arithmetic that feeds it.
void FuseActivations(Graph& graph);

// An Add moves into the Conv that feeds it.
void FuseResiduals(Graph& graph);

// Quantization

// A QuantizeLinear and DequantizeLinear with one 8-bit scale become a Requantize, whose output is
// marked as quantized. So is what only rearranges such a value.
void MarkQuantizedValues(Graph& graph);

// A Conv of a quantized value and dequantized weights takes the weights' codes.
void AdoptQuantizedWeights(Graph& graph);

// A ConvInteger of a DynamicQuantizeLinear, with the Cast and Mul that scale it, becomes a Conv.
void FuseDynamicQuantization(Graph& graph);

// A Requantize moves into the node that feeds it.
void AbsorbRequantization(Graph& graph);

// Precision

// These change results.

// A Conv whose input is quantized anew in each run takes that input and its weights as floats.
void DropDynamicQuantization(Graph& graph);

// Pictures that only lead into further convolutions are stored
// as BF16, and those convolutions may round their operands. What is computed from the last
// convolutions on stays in F32.
void NarrowPictures(Graph& graph);

// What the passes share.

// `merged` takes the place and the output of `reader`. That is late enough for the inputs of both.
void Replace(Node& reader, Node merged);

// An operator of two inputs with nothing fused.
bool IsPlainBinary(const Node& node, absl::string_view op);

}  // namespace spotter
