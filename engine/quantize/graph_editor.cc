#include "engine/quantize/graph_editor.h"

#include <algorithm>
#include <ranges>

#include "engine/onnx/tensor_proto.h"

namespace spotter::quantize {
namespace {

onnx::AttributeProto& ResetAttribute(onnx::NodeProto& node, const std::string& name,
                                     onnx::AttributeProto::AttributeType type) {
  RemoveAttribute(node, name);
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

}  // namespace

GraphEditor::GraphEditor(onnx::GraphProto& graph) : graph_(graph) {
  old_nodes_.Swap(graph.mutable_node());
  for (const onnx::ValueInfoProto& input : graph.input()) names_.insert(input.name());
  for (const onnx::TensorProto& weights : graph.initializer()) names_.insert(weights.name());
  for (const onnx::NodeProto& node : old_nodes_) {
    names_.insert(node.name());
    names_.insert_range(node.output());
  }
}

std::string GraphEditor::NewName(const std::string& wish) {
  std::string name = wish;
  for (int number = 2; !names_.insert(name).second; ++number) {
    name = absl::StrCat(wish, "_", number);
  }
  return name;
}

std::string GraphEditor::AddConstant(const std::string& wish, const HostTensor& tensor) {
  std::string name = NewName(wish);
  graph_.add_initializer()->ParseFromString(SerializeTensor(tensor, name));
  return name;
}

void GraphEditor::Append(onnx::NodeProto node) { *graph_.add_node() = std::move(node); }

onnx::NodeProto& GraphEditor::Append(const std::string& op, const std::vector<std::string>& inputs,
                                     const std::string& output) {
  onnx::NodeProto& node = *graph_.add_node();
  node.set_name(NewName(absl::StrCat(output, "/", op)));
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

const onnx::AttributeProto* FindAttribute(const onnx::NodeProto& node, const std::string& name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

int64_t IntAttribute(const onnx::NodeProto& node, const std::string& name, int64_t otherwise) {
  const onnx::AttributeProto* attribute = FindAttribute(node, name);
  return attribute != nullptr ? attribute->i() : otherwise;
}

void RemoveAttribute(onnx::NodeProto& node, const std::string& name) {
  EraseIf(*node.mutable_attribute(), [&](const auto& other) { return other.name() == name; });
}

void SetAttribute(onnx::NodeProto& node, const std::string& name, int64_t value) {
  ResetAttribute(node, name, onnx::AttributeProto::INT).set_i(value);
}

void SetAttribute(onnx::NodeProto& node, const std::string& name, const std::string& value) {
  ResetAttribute(node, name, onnx::AttributeProto::STRING).set_s(value);
}

void RemoveUnused(onnx::GraphProto& graph) {
  std::unordered_set<std::string> used;
  for (const onnx::ValueInfoProto& output : graph.output()) used.insert(output.name());
  const auto is_dead = [&](const onnx::NodeProto& node) {
    return std::ranges::none_of(node.output(), [&](const std::string& name) {
      return !name.empty() && used.contains(name);
    });
  };
  for (const onnx::NodeProto& node : std::views::reverse(graph.node())) {
    if (!is_dead(node)) used.insert_range(node.input());
  }
  const auto is_unused = [&](const auto& value) { return !used.contains(value.name()); };
  EraseIf(*graph.mutable_node(), is_dead);
  EraseIf(*graph.mutable_initializer(), is_unused);
  EraseIf(*graph.mutable_value_info(), is_unused);
}

}  // namespace spotter::quantize
