#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "engine/graph/host_tensor.h"
#include "kernels/activation.h"

namespace spotter {

// An index into Graph::values.
using ValueId = int;
// An optional input that is left out.
inline constexpr ValueId kNoValue = -1;
// An input extent that the model leaves open.
inline constexpr int64_t kFreeExtent = -1;

struct Value {
  std::string name;
  std::shared_ptr<const HostTensor> constant;  // Null if it is computed.
};

using Attribute =
    std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>, DataType>;

// An ONNX operator, and what the passes have fused onto its end.
struct Node {
  // A Conv's input slot for its fused residual.
  static constexpr size_t kResidualInput = 3;

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  // For messages: node "name" (Op)
  std::string Label() const;

  std::string name;
  std::string op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;  // One or more.
  std::map<std::string, Attribute, std::less<>> attributes;
  Activation activation;
  Residual residual_order = Residual::kNone;
};

struct GraphInput {
  ValueId value;
  DataType type;
  Shape shape;  // May hold kFreeExtent.
};

// Each value is assigned once, and each node comes after those it reads from.
struct Graph {
  ValueId AddValue(Value value);
  // Null for a value that is computed or left out.
  const HostTensor* Constant(ValueId value) const;

  int64_t opset = 0;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<GraphInput> inputs;
  std::vector<ValueId> outputs;
};

// Who writes and reads each value, as of its construction. Nodes must stay in place meanwhile.
class Links {
 public:
  explicit Links(Graph& graph);

  // The node that makes `value`, if that is an `op`.
  Node* Producer(ValueId value, absl::string_view op) const;
  // The node that makes `value`, if one input is all that reads it: that node is then free to be
  // merged into its reader.
  Node* ExclusiveProducer(ValueId value) const;

 private:
  std::vector<Node*> producers_;
  std::vector<int> readers_;
};

}  // namespace spotter
