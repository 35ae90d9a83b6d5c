#pragma once

#include <algorithm>
#include <string>
#include <unordered_set>
#include <vector>

#include <onnx/onnx_pb.h>

#include "engine/graph/host_tensor.h"

namespace spotter::quantize {

// Rebuilds the node list of an ONNX graph in order. The caller passes each old node on to Append,
// changed or not, with any new nodes around it.
class GraphEditor {
 public:
  // Takes the nodes out of `graph`.
  explicit GraphEditor(onnx::GraphProto& graph);

  google::protobuf::RepeatedPtrField<onnx::NodeProto>& old_nodes() { return old_nodes_; }

  // `wish`, with a number if a value or node has that name already.
  std::string NewName(const std::string& wish);
  // Returns the new initializer's name.
  std::string AddConstant(const std::string& wish, const HostTensor& tensor);

  void Append(onnx::NodeProto node);
  // A new node with one output, whose name the caller has reserved.
  onnx::NodeProto& Append(const std::string& op, const std::vector<std::string>& inputs,
                          const std::string& output);

 private:
  onnx::GraphProto& graph_;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> old_nodes_;
  std::unordered_set<std::string> names_;
};

// Null if the node does not have it.
const onnx::AttributeProto* FindAttribute(const onnx::NodeProto& node, const std::string& name);
int64_t IntAttribute(const onnx::NodeProto& node, const std::string& name, int64_t otherwise);
void RemoveAttribute(onnx::NodeProto& node, const std::string& name);
void SetAttribute(onnx::NodeProto& node, const std::string& name, int64_t value);
void SetAttribute(onnx::NodeProto& node, const std::string& name, const std::string& value);

// Drops the nodes, initializers and type notes that no output depends on.
void RemoveUnused(onnx::GraphProto& graph);

// std::erase_if for protobuf's lists.
template <typename Message, typename Predicate>
void EraseIf(google::protobuf::RepeatedPtrField<Message>& list, Predicate unwanted) {
  list.erase(std::remove_if(list.begin(), list.end(), unwanted), list.end());
}

}  // namespace spotter::quantize
