#include "engine/quantize/coding.h"

#include <algorithm>

#include "engine/quantize/graph_editor.h"

namespace spotter::quantize {
namespace {

using Slot = std::pair<int, int>;

// How many of the node's first inputs it only selects from, so that rounding them is the same as
// rounding its outputs.
int MovedInputs(const onnx::NodeProto& node) {
  const std::string& op = node.op_type();
  if (op == "Concat") return node.input_size();
  if (op == "Resize") {
    const onnx::AttributeProto* mode = FindAttribute(node, "mode");
    const onnx::AttributeProto* rule = FindAttribute(node, "coordinate_transformation_mode");
    const bool extrapolates = rule != nullptr && rule->s() == "tf_crop_and_resize";
    return (mode == nullptr || mode->s() == "nearest") && !extrapolates ? 1 : 0;
  }
  return op == "Split" || op == "Slice" || op == "Reshape" || op == "Transpose" || op == "MaxPool"
             ? 1
             : 0;
}

class Planner {
 public:
  Planner(const onnx::GraphProto& graph, std::span<const Layer* const> layers) : graph_(graph) {
    for (int index = 0; index < graph.node_size(); ++index) {
      const onnx::NodeProto& node = graph.node(index);
      for (int i = 0; i < node.input_size(); ++i) slots_[node.input(i)].emplace_back(index, i);
    }
    for (const onnx::ValueInfoProto& output : graph.output()) outputs_.insert(output.name());
    for (const Layer* layer : layers) {
      calibrated_.insert(layer->input);
      ReadAsCodes({layer->node, 0});
    }
  }

  // Backwards, so that all readers of a tensor are settled before the node that makes it.
  Coding Plan() && {
    for (int index = graph_.node_size() - 1; index >= 0; --index) {
      const onnx::NodeProto& node = graph_.node(index);
      bool only_codes = true;
      for (const std::string& output : node.output()) only_codes &= DropFloatForm(output);
      for (int i = 0; only_codes && i < MovedInputs(node); ++i) {
        ReadAsCodes({index, i});
        for (const std::string& output : node.output()) ShareScale(node.input(i), output);
      }
    }
    return std::move(coding_);
  }

 private:
  void ReadAsCodes(Slot slot) {
    coding_.readers.insert(slot);
    coding_.groups.emplace(graph_.node(slot.first).input(slot.second), coding_.groups.size());
  }

  // Makes all readers of a coded tensor read its codes, if they all can.
  bool DropFloatForm(const std::string& tensor) {
    if (!coding_.groups.contains(tensor) || outputs_.contains(tensor)) return false;
    const std::vector<Slot>& slots = slots_.at(tensor);
    const bool possible = std::ranges::all_of(slots, [&](Slot slot) {
      const std::string& op = graph_.node(slot.first).op_type();
      // A residual needs the codes to cover all of the tensor, not just what is moved on.
      return coding_.readers.contains(slot) || op == "Shape" ||
             (op == "Add" && calibrated_.contains(tensor));
    });
    if (possible) coding_.readers.insert_range(slots);
    return possible;
  }

  void ShareScale(const std::string& a, const std::string& b) {
    const int from = coding_.groups.at(a);
    const int to = coding_.groups.at(b);
    for (auto& [tensor, group] : coding_.groups) group = group == from ? to : group;
  }

  const onnx::GraphProto& graph_;
  std::map<std::string, std::vector<Slot>> slots_;
  std::set<std::string> outputs_;
  std::set<std::string> calibrated_;
  Coding coding_;
};

}  // namespace

Coding PlanCoding(const onnx::GraphProto& graph, std::span<const Layer* const> layers) {
  return Planner(graph, layers).Plan();
}

}  // namespace spotter::quantize
