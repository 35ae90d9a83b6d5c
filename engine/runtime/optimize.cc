#include "engine/runtime/optimize.h"

#include <algorithm>
#include <numeric>

#include "engine/graph/passes.h"
#include "engine/runtime/operators.h"

namespace spotter {
namespace {

// Runs each node whose inputs are all constant, and keeps its outputs as constants.
absl::Status FoldConstants(Graph& graph, cpu::Isa isa, const PlanLimits& limits,
                           absl::string_view except = "") {
  RemoveDeadNodes(graph);
  cpu::Context context;
  PlanBuilder builder(graph, isa, limits, context);
  for (Node& node : graph.nodes) {
    const auto known = [&](ValueId value) {
      return value == kNoValue || graph.Constant(value) != nullptr;
    };
    if (node.op == except || !std::ranges::all_of(node.inputs, known)) continue;
    SPOTTER_ASSIGN_OR_RETURN(const Operator op, PrepareOperator(graph, node, isa));
    SPOTTER_RETURN_IF_ERROR(builder.Lower(node, op));
    for (const ValueId value : node.outputs) {
      SPOTTER_ASSIGN_OR_RETURN(const View result, builder.Result(value));
      SPOTTER_ASSIGN_OR_RETURN(graph.values[value].constant, builder.Evaluate(result));
    }
  }
  RemoveDeadNodes(graph);
  return absl::OkStatus();
}

// Quantized models round after each step of an activation, and all those steps together are one
// function of a Conv's 256 codes. This runs them on all codes, and leaves the Conv a table.
class Tabulator {
 public:
  Tabulator(Graph& graph, cpu::Isa isa, const PlanLimits& limits)
      : graph_(graph), builder_(graph, isa, limits, context_), roots_(graph.values.size()) {}

  void Run() {
    HostTensor all(DataType::kQAsymm8, {256});
    std::iota(all.data<uint8_t>(), all.data<uint8_t>() + all.size(), 0);
    View codes = ConstantView(std::move(all));
    for (Node& node : graph_.nodes) {
      const ValueId output = node.outputs[0];
      const std::optional<Quantization>& quantization = graph_.values[output].quantization;
      if (Extend(node)) continue;
      for (const ValueId input : node.inputs) MarkAsUsed(input);
      if (node.op == "Conv" && node.residual_order == Residual::kNone && quantization) {
        codes.quantization = *quantization;
        builder_.Bind(output, codes);
        roots_[output] = &node;
      }
    }
    for (const ValueId output : graph_.outputs) MarkAsUsed(output);

    for (Node& node : graph_.nodes) {
      const ValueId value = node.outputs[0];
      const Node* conv = roots_[value];
      if (conv == nullptr || conv == &node || used_[conv] != value) continue;
      const View& table = builder_.Find(value);
      if (!table.is_coded()) continue;
      const auto* entries = static_cast<const uint8_t*>(table.data());
      Replace(node, *conv);
      node.table_quantization = *graph_.values[conv->outputs[0]].quantization;
      node.table.assign(entries, entries + 256);
    }
    RemoveDeadNodes(graph_);
  }

 private:
  // Runs a node that works on each element of one Conv's result alone.
  bool Extend(const Node& node) {
    constexpr absl::string_view kOps[] = {
        "Add", "Clip", "Div",        "Gelu",    "HardSigmoid", "HardSwish", "LeakyRelu", "Mish",
        "Mul", "Relu", "Requantize", "Sigmoid", "Softplus",    "Sub",       "Swish",     "Tanh"};
    if (std::ranges::find(kOps, node.op) == std::end(kOps)) return false;
    const Node* root = nullptr;
    for (const ValueId input : node.inputs) {
      if (input == kNoValue || graph_.Scalar(input)) continue;
      if (roots_[input] == nullptr || (root != nullptr && roots_[input] != root)) return false;
      root = roots_[input];
    }
    if (root == nullptr) return false;
    Node copy = node;
    const absl::StatusOr<Operator> op = PrepareOperator(graph_, copy, builder_.isa());
    if (!op.ok() || !builder_.Lower(copy, *op).ok()) return false;
    roots_[node.outputs[0]] = root;
    return true;
  }

  void MarkAsUsed(ValueId value) {
    if (value == kNoValue || roots_[value] == nullptr) return;
    const auto [entry, is_first] = used_.emplace(roots_[value], value);
    if (!is_first && entry->second != value) entry->second = kNoValue;
  }

  Graph& graph_;
  cpu::Context context_;
  PlanBuilder builder_;
  std::vector<const Node*> roots_;  // For each value, the Conv of which it is a function.
  // For each Conv, the one such value that the rest of the graph reads, or kNoValue for several.
  std::map<const Node*, ValueId> used_;
};

}  // namespace

absl::Status Optimize(Graph& graph, cpu::Isa isa, const PlanLimits& limits) {
  SPOTTER_RETURN_IF_ERROR(ExpandOperators(graph));
  // Weights keep their codes until the convolutions have chosen.
  SPOTTER_RETURN_IF_ERROR(FoldConstants(graph, isa, limits, "DequantizeLinear"));
  MarkQuantizedValues(graph);
  AdoptQuantizedWeights(graph);
  SPOTTER_RETURN_IF_ERROR(FoldConstants(graph, isa, limits));
  for (const auto pass :
       {FuseDynamicQuantization, RecognizeActivations, RecognizeGroupNorm, FoldFocus, RejoinSplits,
        FoldPads, FoldAffine, FuseActivations, FuseResiduals, AbsorbRequantization}) {
    pass(graph);
  }
  Tabulator(graph, isa, limits).Run();
  return absl::OkStatus();
}

}  // namespace spotter
