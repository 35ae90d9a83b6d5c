#include "engine/quantize/float_model.h"

#include <absl/strings/match.h>

#include "engine/onnx/file.h"
#include "engine/onnx/node_order.h"
#include "engine/onnx/tensor_proto.h"
#include "engine/quantize/expose.h"
#include "engine/quantize/graph_editor.h"
#include "engine/quantize/opset.h"
#include "engine/quantize/widen.h"

namespace spotter::quantize {
namespace {

absl::Status CheckIsFloat(const onnx::GraphProto& graph) {
  for (const onnx::NodeProto& node : graph.node()) {
    const std::string& op = node.op_type();
    if (absl::EndsWith(op, "QuantizeLinear") || absl::StartsWith(op, "QLinear")) {
      return Invalid("it is quantized already (it has ", op, "); start from the float model");
    }
  }
  return absl::OkStatus();
}

absl::Status Inline(onnx::TensorProto& proto, ExternalData& files) {
  if (proto.data_location() != onnx::TensorProto::EXTERNAL) return absl::OkStatus();
  SPOTTER_ASSIGN_OR_RETURN(const HostTensor tensor, ImportTensor(proto, &files));
  proto.clear_data_location();
  proto.clear_external_data();
  proto.set_raw_data(tensor.data<char>(), tensor.byte_size());
  return absl::OkStatus();
}

absl::Status InlineExternalData(onnx::GraphProto& graph, const std::filesystem::path& model) {
  ExternalData files(model);
  for (onnx::TensorProto& weights : *graph.mutable_initializer()) {
    SPOTTER_RETURN_IF_ERROR(Inline(weights, files));
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) SPOTTER_RETURN_IF_ERROR(Inline(*attribute.mutable_t(), files));
    }
  }
  return absl::OkStatus();
}

// Weights that are listed as inputs may be overridden, so other runtimes would not fold them.
void UnlistWeights(onnx::GraphProto& graph) {
  std::unordered_set<std::string> weights;
  for (const onnx::TensorProto& tensor : graph.initializer()) weights.insert(tensor.name());
  EraseIf(*graph.mutable_input(),
          [&](const auto& input) { return weights.contains(input.name()); });
}

absl::Status SortAndNameNodes(onnx::GraphProto& graph) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<int> order, NodeOrder(graph));
  GraphEditor editor(graph);
  std::unordered_set<std::string> taken = {""};
  for (const int index : order) {
    onnx::NodeProto& node = editor.old_nodes()[index];
    if (!taken.insert(node.name()).second) node.set_name(editor.NewName(node.op_type()));
    editor.Append(std::move(node));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> RankIn(const std::string& model, const std::string& tensor,
                               std::span<const HostTensor> inputs, cpu::Isa isa) {
  SPOTTER_ASSIGN_OR_RETURN(const auto network, Expose(model, {&tensor, 1}, isa));
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, PlanLike(*network, inputs));
  return std::ssize(plan->outputs()[0].shape);
}

absl::Status FindWork(FloatModel& model, std::span<const HostTensor> inputs, cpu::Isa isa) {
  const std::string bytes = model.proto.SerializeAsString();
  SPOTTER_ASSIGN_OR_RETURN(const auto network, Network::FromOnnx(bytes, isa));
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, PlanLike(*network, inputs));
  std::map<std::string, int64_t> macs;
  for (const Step& step : plan->steps()) {
    macs[step.name] += step.work.macs;
    model.macs += step.work.macs;
  }
  // Weights may come out of a Cast or a Constant, which the engine folds.
  const onnx::GraphProto& graph = model.proto.graph();
  SPOTTER_ASSIGN_OR_RETURN(const auto weights, Expose(bytes, WeightNames(graph), isa));
  model.layers = FindLayers(graph, weights->graph(), macs);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FloatModel> ReadFloatModel(const std::filesystem::path& path,
                                          std::span<const HostTensor> inputs, cpu::Isa isa) {
  FloatModel model;
  SPOTTER_ASSIGN_OR_RETURN(std::string bytes, ReadOnnxFile(path));
  if (!model.proto.ParseFromString(bytes)) return Invalid("not an ONNX model, or cut off");
  onnx::GraphProto& graph = *model.proto.mutable_graph();
  SPOTTER_RETURN_IF_ERROR(CheckIsFloat(graph));
  SPOTTER_RETURN_IF_ERROR(InlineExternalData(graph, path));
  if (model.proto.ByteSizeLong() > INT32_MAX) return Unsupported("its weights pass 2 GiB");
  bytes = model.proto.SerializeAsString();

  UnlistWeights(graph);
  SPOTTER_RETURN_IF_ERROR(SortAndNameNodes(graph));
  SPOTTER_RETURN_IF_ERROR(RaiseOpset(
      model.proto, [&](const std::string& tensor) { return RankIn(bytes, tensor, inputs, isa); }));
  SPOTTER_RETURN_IF_ERROR(WidenHalves(graph));
  RemoveUnused(graph);
  SPOTTER_RETURN_IF_ERROR(FindWork(model, inputs, isa));
  return model;
}

}  // namespace spotter::quantize
