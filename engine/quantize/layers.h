#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/graph/graph.h"

namespace onnx {
class GraphProto;
}

namespace spotter::quantize {

// A convolution that would be faster in int8.
struct Layer {
  std::string name;
  int node = 0;  // A position in the graph's nodes.
  // A BatchNormalization behind it, which is folded into `weights` and `bias`.
  std::optional<int> normalization;
  std::string input;
  Shape shape;  // Of the weights.
  std::vector<float> weights;
  std::vector<float> bias;
  int64_t macs = 0;
};

// The tensors whose values FindLayers needs.
std::vector<std::string> WeightNames(const onnx::GraphProto& graph);

// `folded` holds those of them that are constant. `macs` gives each node's multiply-adds by name.
std::vector<Layer> FindLayers(const onnx::GraphProto& graph, const Graph& folded,
                              const std::map<std::string, int64_t>& macs);

}  // namespace spotter::quantize
