#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"

namespace spotter {
namespace {

// Each of these activations is x times a gate of x, and perhaps times a constant. Exporters
// multiply the three in any order.
class Recognizer {
 public:
  explicit Recognizer(Graph& graph) : graph_(graph), links_(graph) {}

  void Rewrite(Node& node) const {
    Product product;
    if (!Collect(node, product, /*depth=*/0) || product.factors.size() != 2) return;
    for (const size_t side : {0, 1}) {
      const ValueId x = product.factors[side];
      const absl::string_view op = Name(x, product.factors[1 - side], product.constant);
      if (!op.empty())
        return Replace(node, {.name = node.name, .op = std::string(op), .inputs = {x}});
    }
  }

 private:
  struct Product {
    std::vector<ValueId> factors;
    double constant = 1;
  };

  // Within the rounding of a constant to fp16.
  static bool Near(std::optional<double> value, double wanted) {
    return value && std::abs(*value - wanted) <= 5e-4 * std::abs(wanted);
  }

  bool Collect(const Node& node, Product& product, int depth) const {
    const std::optional<float> divisor =
        IsPlainBinary(node, "Div") ? graph_.Scalar(node.inputs[1]) : std::nullopt;
    if (!divisor && !IsPlainBinary(node, "Mul")) return false;
    product.constant /= divisor.value_or(1);
    const bool scales = graph_.Scalar(node.inputs[0]) || graph_.Scalar(node.inputs[1]);
    for (size_t i = 0; i < (divisor ? 1 : 2); ++i) {
      const ValueId value = node.inputs[i];
      const Node* inner = depth == 0 ? links_.ExclusiveProducer(value) : nullptr;
      // Only one of the two levels may multiply two tensors.
      const bool opens =
          inner != nullptr && inner->inputs.size() == 2 &&
          (scales || graph_.Scalar(inner->inputs[0]) || graph_.Scalar(inner->inputs[1]));
      if (const std::optional<float> factor = graph_.Scalar(value)) {
        product.constant *= *factor;
      } else if (!opens || !Collect(*inner, product, depth + 1)) {
        product.factors.push_back(value);
      }
    }
    return true;
  }

  // The input of the plain `op` that makes `value`.
  ValueId Argument(ValueId value, absl::string_view op) const {
    const Node* node = links_.Producer(value, op);
    return node != nullptr && node->attributes.empty() && !IsQuantized(value) ? node->input(0)
                                                                              : kNoValue;
  }

  // The other operand, if `value` is `op` of that and the constant.
  ValueId Operand(ValueId value, absl::string_view op, double constant) const {
    const Node* node = links_.Producer(value, op);
    if (node == nullptr || !IsPlainBinary(*node, op) || IsQuantized(value)) return kNoValue;
    if (Near(graph_.Scalar(node->inputs[1]), constant)) return node->inputs[0];
    return op != "Div" && Near(graph_.Scalar(node->inputs[0]), constant) ? node->inputs[1]
                                                                         : kNoValue;
  }

  // The input of the activation that makes `value`, if it is like `wanted`.
  ValueId Activated(ValueId value, absl::string_view op, const Activation& wanted) const {
    const Node* node = links_.Producer(value, op);
    if (node == nullptr || IsQuantized(value)) return kNoValue;
    NodeReader reader(graph_, *node);
    const std::optional<Activation> found = ReadActivation(reader);
    return found && reader.Finish().ok() && Near(found->alpha, wanted.alpha) &&
                   Near(found->beta, wanted.beta)
               ? node->input(0)
               : kNoValue;
  }

  bool IsQuantized(ValueId value) const { return graph_.values[value].quantization.has_value(); }

  absl::string_view Name(ValueId x, ValueId gate, double constant) const {
    if (constant == 1) {
      if (Argument(gate, "Sigmoid") == x) return "Swish";
      if (Argument(Argument(gate, "Tanh"), "Softplus") == x) return "Mish";
      if (Activated(gate, "HardSigmoid", {.alpha = 1.0f / 6, .beta = 0.5f}) == x)
        return "HardSwish";
    }
    if (Near(constant, 1.0 / 6) && Operand(Activated(gate, "Clip", {.beta = 6}), "Add", 3) == x)
      return "HardSwish";
    const ValueId scaled = Argument(Operand(gate, "Add", 1), "Erf");
    const bool gelu = Operand(scaled, "Div", std::numbers::sqrt2) == x ||
                      Operand(scaled, "Mul", 1 / std::numbers::sqrt2) == x;
    return gelu && constant == 0.5 ? "Gelu" : "";
  }

  const Graph& graph_;
  const Links links_;
};

}  // namespace

void RecognizeActivations(Graph& graph) {
  const Recognizer recognizer(graph);
  for (Node& node : graph.nodes) recognizer.Rewrite(node);
  RemoveDeadNodes(graph);
}

}  // namespace spotter
