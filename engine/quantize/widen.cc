#include "engine/quantize/widen.h"

#include <map>

#include "engine/onnx/tensor_proto.h"
#include "engine/quantize/graph_editor.h"

namespace spotter::quantize {
namespace {

constexpr int64_t kHalf = onnx::TensorProto::FLOAT16;
constexpr int64_t kFloat = onnx::TensorProto::FLOAT;

bool IsHalf(const onnx::ValueInfoProto& value) {
  return value.type().tensor_type().elem_type() == kHalf;
}

absl::Status Widen(onnx::TensorProto& proto) {
  if (proto.data_type() != kHalf) return absl::OkStatus();
  SPOTTER_ASSIGN_OR_RETURN(const HostTensor halves, ImportTensor(proto));
  proto.ParseFromString(SerializeTensor(halves.As(DataType::kF32), proto.name()));
  return absl::OkStatus();
}

absl::Status Widen(onnx::NodeProto& node) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_t()) SPOTTER_RETURN_IF_ERROR(Widen(*attribute.mutable_t()));
    const bool names_type = attribute.name() == "to" || attribute.name() == "dtype";
    if (names_type && attribute.i() == kHalf) attribute.set_i(kFloat);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WidenHalves(onnx::GraphProto& graph) {
  for (onnx::TensorProto& weights : *graph.mutable_initializer()) {
    SPOTTER_RETURN_IF_ERROR(Widen(weights));
  }
  EraseIf(*graph.mutable_value_info(), IsHalf);

  GraphEditor editor(graph);
  std::map<std::string, std::string> inner_names;
  for (const auto* ends : {&graph.input(), &graph.output()}) {
    for (const onnx::ValueInfoProto& end : *ends) {
      if (IsHalf(end)) inner_names[end.name()] = editor.NewName(end.name() + "_f32");
    }
  }
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!IsHalf(input)) continue;
    SetAttribute(editor.Append("Cast", {input.name()}, inner_names[input.name()]), "to", kFloat);
  }
  for (onnx::NodeProto& node : editor.old_nodes()) {
    SPOTTER_RETURN_IF_ERROR(Widen(node));
    for (auto* names : {node.mutable_input(), node.mutable_output()}) {
      for (std::string& name : *names) {
        if (inner_names.contains(name)) name = inner_names[name];
      }
    }
    editor.Append(std::move(node));
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    if (!IsHalf(output)) continue;
    SetAttribute(editor.Append("Cast", {inner_names[output.name()]}, output.name()), "to", kHalf);
  }
  return absl::OkStatus();
}

}  // namespace spotter::quantize
