#include <absl/strings/strip.h>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"

namespace spotter {
namespace {

using Attributes = decltype(Node::attributes);

// Writes the nodes that stand for one node, under its name.
class Expander {
 public:
  Expander(Graph& graph, Node node) : graph_(graph), node_(std::move(node)) {}

  absl::Status Expand() {
    absl::string_view op = node_.op;
    const bool contributed = absl::ConsumePrefix(&op, "com.microsoft.");
    if (op == "Gemm") {
      Gemm(In(0), In(1), In(2), reader_.Float("beta", 1));
    } else if (op == "QGemm") {
      // Its bias is a sum of products, and so is scaled by alpha too.
      const ValueId product = Gemm(Real(0), Real(3, Axis(reader_.Int("transB", 0) != 0 ? 0 : 1)),
                                   Bias(6, 1, 4, -1), reader_.Float("alpha", 1));
      if (In(7) != kNoValue) Codes(product, 7);
    } else if (op == "QLinearConv") {
      Codes(Add("Conv", {Real(0), Real(3, Axis(0)), Bias(8, 1, 4, 0)}, Rest()), 6);
    } else if (op == "QLinearMatMul") {
      // With an axis that no matrix has, more than one scale for A is refused.
      Codes(Add("MatMul", {Real(0, Axis(INT32_MAX)), Real(3, Axis(-1))}), 6);
    } else if (op == "QLinearConcat") {
      std::vector<ValueId> parts;
      for (size_t i = 2; i < node_.inputs.size(); i += 3) parts.push_back(Real(i));
      Codes(Add("Concat", parts, Rest()), 0);
    } else if (op == "QLinearAdd" || op == "QLinearMul") {
      Codes(Add(absl::StripPrefix(op, "QLinear"), {Real(0), Real(3)}), 6);
    } else if (op == "QLinearSoftmax") {
      const int64_t axis = reader_.Int("axis", -1);
      if (axis != -1 && (reader_.Int("opset", 0) < 13) != (graph_.opset < 13))
        return Unsupported("its opset is not the model's");
      reader_.Ignore("opset");
      Codes(Add("Softmax", {Real(0)}, Axis(axis)), 3);
    } else if (absl::ConsumePrefix(&op, "QLinear")) {
      if (reader_.Int("channels_last", 0) != 0)
        return Unsupported("channels_last is not supported");
      Attributes attributes = Rest();
      attributes.erase("channels_last");
      Codes(Add(op, {Real(0)}, attributes), 3);
    } else if (contributed) {
      Add(op, node_.inputs, Rest());
    } else {
      graph_.nodes.push_back(std::move(node_));
      return absl::OkStatus();
    }
    graph_.nodes.back().outputs = node_.outputs;
    return reader_.Finish();
  }

 private:
  static Attributes Axis(int64_t axis) { return {{"axis", axis}}; }

  ValueId In(size_t index) const { return node_.input(index); }

  // All attributes, for the operator that will read them.
  Attributes Rest() {
    for (const auto& attribute : node_.attributes) reader_.Ignore(attribute.first);
    return node_.attributes;
  }

  ValueId Add(absl::string_view op, std::vector<ValueId> inputs, Attributes attributes = {}) {
    const ValueId output = graph_.AddValue({absl::StrCat(node_.name, "/", op)});
    graph_.nodes.push_back(
        {node_.name, std::string(op), std::move(inputs), {output}, std::move(attributes)});
    return output;
  }

  // Of the codes at `first`, which their scale and zero follow.
  ValueId Real(size_t first, Attributes attributes = {}) {
    return Add("DequantizeLinear", {In(first), In(first + 1), In(first + 2)},
               std::move(attributes));
  }

  void Codes(ValueId real, size_t scale) {
    Add("QuantizeLinear", {real, In(scale), In(scale + 1)});
  }

  ValueId Bias(size_t codes, size_t input_scale, size_t weight_scale, int64_t axis) {
    if (In(codes) == kNoValue) return kNoValue;
    return Add("DequantizeLinear", {In(codes), Add("Mul", {In(input_scale), In(weight_scale)})},
               Axis(axis));
  }

  ValueId Scaled(ValueId value, float factor) {
    if (factor == 1) return value;
    return Add("Mul", {value, graph_.AddConstant(node_.name + "/factor",
                                                 HostTensor::Scalar(DataType::kF32, factor))});
  }

  ValueId Gemm(ValueId a, ValueId b, ValueId c, float beta) {
    reader_.Ignore("broadcast");
    if (reader_.Int("transA", 0) != 0) a = Add("TransposeMatrices", {a});
    // The order also makes sure of the rank.
    b = Add("Transpose", {b},
            {{"perm", reader_.Int("transB", 0) != 0 ? Shape{1, 0} : Shape{0, 1}}});
    const ValueId product = Scaled(Add("MatMul", {a, b}), reader_.Float("alpha", 1));
    return c == kNoValue || beta == 0 ? product : Add("Add", {product, Scaled(c, beta)});
  }

  Graph& graph_;
  Node node_;
  NodeReader reader_{graph_, node_};
};

}  // namespace

absl::Status ExpandOperators(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const std::string label = node.Label();
    SPOTTER_RETURN_IF_ERROR(Within(label, Expander(graph, std::move(node)).Expand()));
  }
  RemoveDeadNodes(graph);
  return absl::OkStatus();
}

}  // namespace spotter
