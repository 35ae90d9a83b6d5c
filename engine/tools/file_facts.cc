#include "engine/tools/file_facts.h"

#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <onnx/onnx_pb.h>

#include "kernels/tensor.h"

namespace spotter::tools {
namespace {

FileFacts::Tensor Describe(const onnx::ValueInfoProto& value) {
  const onnx::TypeProto::Tensor& tensor = value.type().tensor_type();
  const std::string type = onnx::TensorProto::DataType_Name(tensor.elem_type());
  std::vector<std::string> extents;
  for (const auto& dim : tensor.shape().dim()) {
    const std::string name = dim.dim_param().empty() ? "?" : dim.dim_param();
    extents.push_back(dim.has_dim_value() ? absl::StrCat(dim.dim_value()) : name);
  }
  return {value.name(),
          type.empty() ? absl::StrCat("type ", tensor.elem_type()) : absl::AsciiStrToLower(type),
          tensor.has_shape() ? "[" + absl::StrJoin(extents, ",") + "]" : "[...]"};
}

int64_t Elements(const onnx::TensorProto& tensor) {
  return CheckedElementCount({tensor.dims().begin(), tensor.dims().end()}).value_or(0);
}

}  // namespace

absl::StatusOr<FileFacts> ReadFacts(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph()) {
    return Invalid("not an ONNX model, or cut off");
  }
  FileFacts facts = {.producer = model.producer_name() + " " + model.producer_version()};
  absl::StripAsciiWhitespace(&facts.producer);
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (opset.domain().empty() || opset.domain() == "ai.onnx") facts.opset = opset.version();
  }
  for (const auto& entry : model.metadata_props()) facts.metadata_keys.push_back(entry.key());
  const onnx::GraphProto& graph = model.graph();
  std::set<std::string> weights;
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    weights.insert(tensor.name());
    facts.parameters += Elements(tensor);
  }
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!weights.contains(input.name())) facts.inputs.push_back(Describe(input));
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    facts.outputs.push_back(Describe(output));
  }
  for (const onnx::NodeProto& node : graph.node()) {
    ++facts.operators[node.op_type()];
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_t()) facts.parameters += Elements(attribute.t());
    }
  }
  return facts;
}

}  // namespace spotter::tools
