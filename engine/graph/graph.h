#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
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
  // How it is stored, if that is narrower than the F32 that it is.
  std::optional<DataType> narrow_type() const {
    if (quantization) return DataType::kQAsymm8;
    return bfloat ? std::optional(DataType::kBF16) : std::nullopt;
  }

  std::string name;
  std::shared_ptr<const HostTensor> constant;  // Null if it is computed.
  // Set for real numbers that a quantized model rounds to 8-bit codes. They are stored that way.
  std::optional<Quantization> quantization;
  bool bfloat = false;                       // It is stored as BF16, by NarrowPictures.
  DataType declared_type = DataType::kNone;  // Only of the graph's outputs.
};

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, DataType, std::shared_ptr<const HostTensor>>;

// An ONNX operator, and what the passes have fused onto its end.
struct Node {
  // A Conv's input slots for its fused residual, and for the scale and zero of an input that is
  // quantized anew in each run.
  static constexpr size_t kResidualInput = 3;
  static constexpr size_t kScaleInput = 4;
  static constexpr size_t kZeroInput = 5;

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

  bool may_round_operands = false;  // A Conv's, to BF16.
  // Of a Conv whose weights are codes: one entry per filter. Signed zeros count as 128 more.
  std::vector<Quantization> filter_quantization;
  // Of a Conv whose result is rounded to codes, each of which then becomes table[code].
  Quantization table_quantization;
  std::vector<uint8_t> table;
};

struct GraphInput {
  ValueId value;
  DataType type;
  Shape shape;  // May hold kFreeExtent.
};

// Each value is assigned once, and each node comes after those it reads from.
struct Graph {
  ValueId AddValue(Value value);
  ValueId AddConstant(std::string name, HostTensor tensor);
  // Null for a value that is computed or left out.
  const HostTensor* Constant(ValueId value) const;
  // Empty unless it is a constant float of one element, which adds no axes to a picture.
  std::optional<float> Scalar(ValueId value) const;

  int64_t opset = 0;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<GraphInput> inputs;
  std::vector<ValueId> outputs;
  std::map<std::string, std::string> metadata;  // Any bytes.
  // Its plans describe their kernels, and its weights stay unpacked, for a device to take them.
  bool for_device = false;
};

// Who writes and reads each value, as of its construction. Nodes must stay in place meanwhile.
class Links {
 public:
  explicit Links(Graph& graph);

  // The node that makes `value`, if that is an `op`.
  Node* Producer(ValueId value, absl::string_view op) const;
  // The node that makes `value`, if one input is all that reads it and it is not rounded to codes:
  // that node is then free to be merged into its reader.
  Node* ExclusiveProducer(ValueId value) const;
  Node* ExclusiveProducer(ValueId value, absl::string_view op) const;

 private:
  std::vector<Node*> producers_;
  std::vector<int> readers_;
  std::vector<bool> quantized_;
};

// Text from a file, in quotes and safe for a message.
std::string Quoted(absl::string_view text);

}  // namespace spotter
