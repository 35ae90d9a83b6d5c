#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "engine/quantize/layers.h"

namespace spotter::quantize {

// Which tensors are held as 8-bit codes, when some of the layers are int8.
//
// Those layers' inputs are. So is what reaches them through nodes that only move values, such as
// Concat. Codes then start right behind the activation of the layer before, where a runtime fuses
// the rounding, and a Concat has nothing to convert.
struct Coding {
  // Each coded tensor, with a number for the group whose scale it shares.
  std::map<std::string, int> groups;
  // The (node, input) pairs that read codes. Others still read the tensor in float.
  std::set<std::pair<int, int>> readers;
};

// With fewer layers, the groups only shrink and split.
Coding PlanCoding(const onnx::GraphProto& graph, std::span<const Layer* const> layers);

}  // namespace spotter::quantize
