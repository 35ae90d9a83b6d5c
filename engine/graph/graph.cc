#include "engine/graph/graph.h"

#include <absl/strings/escaping.h>

namespace spotter {

std::string Node::Label() const {
  return absl::StrCat("node \"", absl::Utf8SafeCEscape(name), "\" (", absl::Utf8SafeCEscape(op),
                      ")");
}

ValueId Graph::AddValue(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size()) - 1;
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
}

Node* Links::Producer(ValueId value, absl::string_view op) const {
  Node* node = value == kNoValue ? nullptr : producers_[value];
  return node != nullptr && node->op == op ? node : nullptr;
}

Node* Links::ExclusiveProducer(ValueId value) const {
  Node* node = value == kNoValue || readers_[value] != 1 ? nullptr : producers_[value];
  return node != nullptr && node->outputs.size() == 1 ? node : nullptr;
}

}  // namespace spotter
