#include "engine/quantize/opset.h"

#include "engine/quantize/graph_editor.h"

namespace spotter::quantize {
namespace {

constexpr int64_t kOldestOpset = 9;

// An attribute that became an input.
struct Move {
  const char* op;
  const char* attribute;
  int input;
};
constexpr Move kMoves[] = {
    {"Clip", "min", 1},      {"Clip", "max", 2},     {"Dropout", "ratio", 1},
    {"Pad", "pads", 1},      {"Pad", "value", 2},    {"ReduceSum", "axes", 1},
    {"Slice", "starts", 1},  {"Slice", "ends", 2},   {"Slice", "axes", 3},
    {"Split", "split", 1},   {"Squeeze", "axes", 1}, {"TopK", "k", 1},
    {"Unsqueeze", "axes", 1}};

HostTensor ValueOf(const onnx::AttributeProto& attribute) {
  if (attribute.type() == onnx::AttributeProto::FLOAT) {
    return HostTensor::Scalar(DataType::kF32, attribute.f());
  }
  if (attribute.type() == onnx::AttributeProto::INT) {
    return HostTensor::Of(std::vector{attribute.i()});
  }
  return HostTensor::Of(std::vector<int64_t>(std::from_range, attribute.ints()));
}

void MoveAttributesToInputs(onnx::NodeProto& node, GraphEditor& editor) {
  for (const Move& move : kMoves) {
    const onnx::AttributeProto* attribute = FindAttribute(node, move.attribute);
    if (node.op_type() != move.op || attribute == nullptr) continue;
    while (node.input_size() <= move.input) node.add_input();
    node.set_input(move.input, editor.AddConstant(absl::StrCat(node.output(0), "_", move.attribute),
                                                  ValueOf(*attribute)));
    RemoveAttribute(node, move.attribute);
  }
}

// Upsample and opset 10's Resize take (x, scales), and have one rule for coordinates.
void RaiseEarlyResize(onnx::NodeProto& node) {
  node.set_op_type("Resize");
  const std::string scales = node.input(1);
  node.set_input(1, "");
  node.add_input(scales);
  SetAttribute(node, "coordinate_transformation_mode", "asymmetric");
  SetAttribute(node, "nearest_mode", "floor");
}

absl::Status RaiseResize(onnx::NodeProto& node) {
  const onnx::AttributeProto* rule = FindAttribute(node, "coordinate_transformation_mode");
  if (rule != nullptr && rule->s() == "tf_half_pixel_for_nn") {
    return Unsupported("it resizes by tf_half_pixel_for_nn, which opset ", kPerChannelOpset,
                       " lacks; export the model with that opset or a later one");
  }
  // Beside sizes, the scales had to be an empty tensor, and now have to be absent.
  if (node.input_size() > 3 && !node.input(3).empty()) node.set_input(2, "");
  return absl::OkStatus();
}

// These used to work on all the axes from `axis` on, as one.
absl::Status AppendSoftmax(onnx::NodeProto node, RankOf rank_of, GraphEditor& editor) {
  const int64_t axis = IntAttribute(node, "axis", 1);
  const std::string input = node.input(0);
  const std::string output = node.output(0);
  SPOTTER_ASSIGN_OR_RETURN(const int64_t rank, axis == -1 ? 0 : rank_of(input));
  if (axis == rank - 1) {
    editor.Append(std::move(node));
    return absl::OkStatus();
  }
  const std::string shape = editor.NewName(input + "_shape");
  const std::string rows = editor.NewName(input + "_rows");
  const std::string flat = editor.NewName(output + "_rows");
  editor.Append("Shape", {input}, shape);
  SetAttribute(editor.Append("Flatten", {input}, rows), "axis", axis);
  editor.Append(node.op_type(), {rows}, flat);
  editor.Append("Reshape", {flat, shape}, output);
  return absl::OkStatus();
}

absl::Status AppendRaised(onnx::NodeProto node, int64_t opset, RankOf rank_of,
                          GraphEditor& editor) {
  const std::string op = node.op_type();
  if (op == "Softmax" || op == "LogSoftmax" || op == "Hardmax") {
    return AppendSoftmax(std::move(node), rank_of, editor);
  }
  if (op == "Upsample" || (op == "Resize" && opset == 10)) RaiseEarlyResize(node);
  if (op == "Resize") SPOTTER_RETURN_IF_ERROR(RaiseResize(node));
  if (op == "Scatter") node.set_op_type("ScatterElements");
  MoveAttributesToInputs(node, editor);
  editor.Append(std::move(node));
  return absl::OkStatus();
}

}  // namespace

absl::Status RaiseOpset(onnx::ModelProto& model, RankOf rank_of) {
  int64_t opset = kPerChannelOpset;
  for (onnx::OperatorSetIdProto& entry : *model.mutable_opset_import()) {
    if (!entry.domain().empty() && entry.domain() != "ai.onnx") continue;
    opset = entry.version();
    entry.set_version(std::max(opset, kPerChannelOpset));
  }
  if (opset >= kPerChannelOpset) return absl::OkStatus();
  if (opset < kOldestOpset) {
    return Unsupported("opset ", opset, " is too old to quantize; export the model with ",
                       kOldestOpset, " or later");
  }
  model.set_ir_version(std::max<int64_t>(model.ir_version(), onnx::IR_VERSION_2020_5_8));
  GraphEditor editor(*model.mutable_graph());
  for (onnx::NodeProto& node : editor.old_nodes()) {
    SPOTTER_RETURN_IF_ERROR(AppendRaised(std::move(node), opset, rank_of, editor));
  }
  return absl::OkStatus();
}

}  // namespace spotter::quantize
