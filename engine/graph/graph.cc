#include "engine/graph/graph.h"

#include <absl/strings/escaping.h>

namespace spotter {

namespace {

std::string Escaped(absl::string_view text) {
  constexpr size_t kMaxBytes = 200;
  return absl::CHexEscape(text.substr(0, kMaxBytes)) + (text.size() > kMaxBytes ? "..." : "");
}

}  // namespace

std::string Quoted(absl::string_view text) { return absl::StrCat("\"", Escaped(text), "\""); }

std::string Node::Label() const {
  return absl::StrCat("node ", Quoted(name), " (", Escaped(op), ")");
}

ValueId Graph::AddValue(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size()) - 1;
}

ValueId Graph::AddConstant(std::string name, HostTensor tensor) {
  return AddValue({std::move(name), std::make_shared<HostTensor>(std::move(tensor))});
}

std::optional<float> Graph::Scalar(ValueId value) const {
  const HostTensor* tensor = Constant(value);
  if (tensor == nullptr || tensor->type() != DataType::kF32 || tensor->size() != 1 ||
      tensor->shape().size() > 1) {
    return std::nullopt;
  }
  return *tensor->data<float>();
}

const HostTensor* Graph::Constant(ValueId value) const {
  return value == kNoValue ? nullptr : values[value].constant.get();
}

Links::Links(Graph& graph) : producers_(graph.values.size()), readers_(graph.values.size()) {
  for (Node& node : graph.nodes) {
    for (const ValueId value : node.inputs) {
      if (value != kNoValue) ++readers_[value];
    }
    for (const ValueId value : node.outputs) producers_[value] = &node;
  }
  for (const ValueId value : graph.outputs) ++readers_[value];
  for (const Value& value : graph.values) quantized_.push_back(value.quantization.has_value());
}

Node* Links::Producer(ValueId value, absl::string_view op) const {
  Node* node = value == kNoValue ? nullptr : producers_[value];
  return node != nullptr && node->op == op ? node : nullptr;
}

Node* Links::ExclusiveProducer(ValueId value) const {
  if (value == kNoValue || readers_[value] != 1 || quantized_[value]) return nullptr;
  Node* node = producers_[value];
  return node != nullptr && node->outputs.size() == 1 ? node : nullptr;
}

Node* Links::ExclusiveProducer(ValueId value, absl::string_view op) const {
  return ExclusiveProducer(value) != nullptr ? Producer(value, op) : nullptr;
}

}  // namespace spotter
