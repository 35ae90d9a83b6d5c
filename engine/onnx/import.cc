#include "engine/onnx/import.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <absl/strings/str_join.h>
#include <onnx/onnx_pb.h>

#include "engine/onnx/node_order.h"
#include "engine/onnx/tensor_proto.h"

namespace spotter {
namespace {

// Later operators may have changed. Old ones differ by attributes, which are refused unless read.
constexpr int64_t kOldestOpset = 1;
constexpr int64_t kNewestOpset = 29;
constexpr int kMaxNodes = 65536;

bool IsDefaultDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

absl::StatusOr<int64_t> ReadOpset(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (!IsDefaultDomain(opset.domain())) continue;
    if (opset.version() >= kOldestOpset && opset.version() <= kNewestOpset) return opset.version();
    return Unsupported("the model uses opset ", opset.version(), "; ", kOldestOpset, " to ",
                       kNewestOpset, " are supported");
  }
  return Invalid("the model names no ONNX opset; it may be cut off");
}

Node Outline(const onnx::NodeProto& proto) {
  return {.name = proto.name().empty() && !proto.output().empty() ? proto.output(0) : proto.name(),
          .op = IsDefaultDomain(proto.domain()) ? proto.op_type()
                                                : proto.domain() + "." + proto.op_type(),
          .inputs = std::vector<ValueId>(proto.input_size(), kNoValue),
          .outputs = std::vector<ValueId>(proto.output_size(), kNoValue)};
}

absl::StatusOr<Attribute> ImportAttribute(const onnx::AttributeProto& proto,
                                          ExternalData* external) {
  if (proto.name() == "output_dtype" && proto.i() == 0) return Attribute(DataType::kNone);
  if (proto.name() == "to" || proto.name() == "output_dtype") {
    SPOTTER_ASSIGN_OR_RETURN(const DataType type, ImportType(proto.i()));
    return Attribute(type);
  }
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return Attribute(proto.i());
    case onnx::AttributeProto::FLOAT:
      return Attribute(proto.f());
    case onnx::AttributeProto::STRING:
      return Attribute(proto.s());
    case onnx::AttributeProto::INTS:
      return Attribute(std::vector<int64_t>(std::from_range, proto.ints()));
    case onnx::AttributeProto::FLOATS:
      return Attribute(std::vector<float>(std::from_range, proto.floats()));
    case onnx::AttributeProto::TENSOR: {
      SPOTTER_ASSIGN_OR_RETURN(HostTensor tensor, ImportTensor(proto.t(), external));
      return Attribute(std::make_shared<const HostTensor>(std::move(tensor)));
    }
    default:
      return Unsupported("attribute ", Quoted(proto.name()), " has a type that is not supported");
  }
}

absl::StatusOr<HostTensor> ImportConstantNode(const onnx::NodeProto& proto,
                                              ExternalData* external) {
  if (proto.attribute_size() != 1 || proto.output_size() != 1)
    return Invalid("it must have one attribute and one output");
  const onnx::AttributeProto& value = proto.attribute(0);
  if (value.name() == "value") return ImportTensor(value.t(), external);
  if (value.name() == "value_int") {
    HostTensor scalar(DataType::kS64, {});
    *scalar.data<int64_t>() = value.i();
    return scalar;
  }
  if (value.name() == "value_float") return HostTensor::Scalar(DataType::kF32, value.f());
  if (value.name() == "value_ints")
    return HostTensor::Of(std::vector<int64_t>(std::from_range, value.ints()));
  if (value.name() == "value_floats")
    return HostTensor::Of(std::vector<float>(std::from_range, value.floats()));
  return Unsupported("attribute ", Quoted(value.name()), " is not supported");
}

class Importer {
 public:
  explicit Importer(ExternalData* external) : external_(external) {}

  // Empties the weights of `proto` as it goes, so that they are never in memory twice.
  absl::StatusOr<Graph> Import(onnx::GraphProto& proto, int64_t opset) && {
    graph_.opset = opset;
    for (onnx::TensorProto& weights : *proto.mutable_initializer()) {
      SPOTTER_RETURN_IF_ERROR(
          Within("tensor " + Quoted(weights.name()),
                 AddConstant(weights.name(), ImportTensor(weights, external_))));
      weights = onnx::TensorProto();
    }
    for (const onnx::ValueInfoProto& input : proto.input()) {
      SPOTTER_RETURN_IF_ERROR(Within("input " + Quoted(input.name()), AddInput(input)));
    }
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<int> order, NodeOrder(proto));
    for (const int index : order) {
      onnx::NodeProto& node = *proto.mutable_node(index);
      SPOTTER_RETURN_IF_ERROR(Within(Outline(node).Label(), AddNode(node)));
      node = onnx::NodeProto();
    }
    for (const onnx::ValueInfoProto& output : proto.output()) {
      const auto found = ids_.find(output.name());
      if (found == ids_.end()) return Invalid("nothing makes output ", Quoted(output.name()));
      graph_.outputs.push_back(found->second);
      graph_.values[found->second].declared_type =
          ImportType(output.type().tensor_type().elem_type()).value_or(DataType::kNone);
    }
    if (graph_.outputs.empty()) return Invalid("the model has no output");
    return std::move(graph_);
  }

 private:
  absl::StatusOr<ValueId> Define(const std::string& name) {
    const ValueId id = graph_.AddValue({name});
    if (!ids_.emplace(name, id).second) return Invalid(Quoted(name), " is defined twice");
    return id;
  }

  absl::Status AddConstant(const std::string& name, absl::StatusOr<HostTensor> tensor) {
    SPOTTER_RETURN_IF_ERROR(tensor.status());
    SPOTTER_ASSIGN_OR_RETURN(const ValueId id, Define(name));
    if (tensor->type() == DataType::kF16) tensor = tensor->As(DataType::kF32);
    graph_.values[id].constant = std::make_shared<HostTensor>(*std::move(tensor));
    return absl::OkStatus();
  }

  absl::Status AddInput(const onnx::ValueInfoProto& proto) {
    // Older exporters list the weights as inputs too.
    const auto found = ids_.find(proto.name());
    if (found != ids_.end() && graph_.Constant(found->second) != nullptr) return absl::OkStatus();

    const onnx::TypeProto::Tensor& tensor = proto.type().tensor_type();
    if (!tensor.has_shape()) return Unsupported("it must be a tensor of known rank");
    GraphInput& input = graph_.inputs.emplace_back();
    SPOTTER_ASSIGN_OR_RETURN(input.value, Define(proto.name()));
    SPOTTER_ASSIGN_OR_RETURN(input.type, ImportType(tensor.elem_type()));
    for (const auto& dim : tensor.shape().dim()) {
      input.shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value()
                                                                        : kFreeExtent);
    }
    return absl::OkStatus();
  }

  absl::Status AddNode(const onnx::NodeProto& proto) {
    Node node = Outline(proto);
    if (node.op == "Constant")
      return AddConstant(proto.output().empty() ? "" : proto.output(0),
                         ImportConstantNode(proto, external_));
    for (int i = 0; i < proto.input_size(); ++i) {
      if (proto.input(i).empty()) continue;
      const auto found = ids_.find(proto.input(i));
      if (found == ids_.end())
        return Invalid("it reads ", Quoted(proto.input(i)), ", which nothing makes");
      node.inputs[i] = found->second;
    }
    for (int i = 0; i < proto.output_size(); ++i) {
      SPOTTER_ASSIGN_OR_RETURN(
          node.outputs[i], proto.output(i).empty() ? graph_.AddValue({}) : Define(proto.output(i)));
    }
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      SPOTTER_ASSIGN_OR_RETURN(node.attributes[attribute.name()],
                               ImportAttribute(attribute, external_));
    }
    graph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  ExternalData* external_;
  Graph graph_;
  std::unordered_map<std::string, ValueId> ids_;
};

// The error is the first node's, and names the other operators that fail too.
absl::Status CheckNodes(const onnx::GraphProto& graph, NodeCheck check) {
  constexpr size_t kMaxNamed = 30;
  if (graph.node_size() > kMaxNodes)
    return Invalid("the model has ", graph.node_size(), " nodes, past the limit of ", kMaxNodes);
  absl::Status first;
  std::string first_op;
  std::set<std::string> others;
  for (const onnx::NodeProto& proto : graph.node()) {
    const Node node = Outline(proto);
    const absl::Status status = node.op == "Constant" ? absl::OkStatus() : check(node);
    if (status.ok()) continue;
    if (first.ok()) {
      first = Within(node.Label(), status);
      first_op = node.op;
    }
    if (node.op != first_op && others.size() < kMaxNamed) others.insert(Quoted(node.op));
  }
  if (others.empty()) return first;
  return {first.code(),
          absl::StrCat(first.message(), "; also refused: ", absl::StrJoin(others, ", "))};
}

}  // namespace

absl::StatusOr<Graph> ImportOnnx(absl::string_view bytes, NodeCheck check, ExternalData* external) {
  if (bytes.empty()) return Invalid("the file is empty");
  onnx::ModelProto model;
  if (bytes.size() > INT32_MAX ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model.has_graph()) {
    return Invalid("not an ONNX model, or cut off");
  }
  SPOTTER_RETURN_IF_ERROR(CheckNodes(model.graph(), check));
  SPOTTER_ASSIGN_OR_RETURN(const int64_t opset, ReadOpset(model));
  SPOTTER_ASSIGN_OR_RETURN(Graph graph, Importer(external).Import(*model.mutable_graph(), opset));
  for (const auto& entry : model.metadata_props()) graph.metadata[entry.key()] = entry.value();
  return graph;
}

}  // namespace spotter
