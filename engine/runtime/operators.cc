#include "engine/runtime/operators.h"

#include <algorithm>

#include "engine/runtime/operators/factories.h"

namespace spotter {
namespace {

constexpr size_t kAny = SIZE_MAX;

struct Entry {
  absl::string_view op;
  operators::Factory* factory;
  size_t required_inputs = 1;
  size_t most_inputs = 1;
  size_t most_outputs = 1;
  // The factory keeps what it needs of the inputs from 1 up to this one.
  size_t last_packed_input = 0;
};

constexpr Entry kOperators[] = {
    {"Add", operators::Arithmetic, 2, 2},
    {"AveragePool", operators::Pool},
    {"Cast", operators::Cast},
    {"Clip", operators::Activate, 1, 3},
    {"Concat", operators::Concat, 1, kAny},
    {.op = "Conv",
     .factory = operators::Conv,
     .required_inputs = 2,
     .most_inputs = 3,
     .last_packed_input = 2},
    {"Div", operators::Arithmetic, 2, 2},
    {"Flatten", operators::Flatten},
    {"Gather", operators::Gather, 2, 2},
    {"GlobalAveragePool", operators::Pool},
    {"GlobalMaxPool", operators::Pool},
    {"HardSigmoid", operators::Activate},
    {"HardSwish", operators::Activate},
    {"Identity", operators::Identity},
    {"InstanceNormalization", operators::InstanceNormalization, 3, 3},
    {"LeakyRelu", operators::Activate},
    {"MaxPool", operators::Pool},
    {"Mul", operators::Arithmetic, 2, 2},
    {"Relu", operators::Activate},
    {"Reshape", operators::Reshape, 2, 2},
    {"Resize", operators::Resize, 1, 4},
    {"Shape", operators::ShapeOf},
    {"Sigmoid", operators::Activate},
    {"Slice", operators::Slice, 1, 5},
    {"Split", operators::Split, 1, 2, kAny},
    {"Squeeze", operators::Squeeze, 1, 2},
    {"Sub", operators::Arithmetic, 2, 2},
    {"Swish", operators::Activate},
    {"Transpose", operators::Transpose},
    {"Unsqueeze", operators::Unsqueeze, 1, 2},
    {"Upsample", operators::Resize, 1, 2},
};

absl::StatusOr<Entry> FindEntry(const Node& node) {
  const Entry* entry = std::ranges::find(kOperators, node.op, &Entry::op);
  if (entry == std::end(kOperators)) return Unsupported("the operator is not supported");
  return *entry;
}

}  // namespace

absl::Status CheckOperator(const Node& node) {
  SPOTTER_ASSIGN_OR_RETURN(const Entry entry, FindEntry(node));
  if (node.inputs.size() < entry.required_inputs || node.inputs.size() > entry.most_inputs) {
    return Invalid("it cannot have ", node.inputs.size(), " inputs");
  }
  if (node.outputs.empty() || node.outputs.size() > entry.most_outputs) {
    return Unsupported(node.outputs.size(), " outputs are not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<Operator> PrepareOperator(const Graph& graph, Node& node, cpu::Isa isa) {
  const auto prepare = [&]() -> absl::StatusOr<Operator> {
    SPOTTER_ASSIGN_OR_RETURN(const Entry entry, FindEntry(node));
    const size_t required = entry.most_inputs == kAny ? node.inputs.size() : entry.required_inputs;
    for (size_t i = 0; i < required; ++i) {
      if (node.input(i) == kNoValue) return Invalid("input ", i, " is missing");
    }
    NodeReader reader(graph, node);
    SPOTTER_ASSIGN_OR_RETURN(Operator op, entry.factory(reader, isa));
    SPOTTER_RETURN_IF_ERROR(reader.Finish());
    std::fill_n(node.inputs.begin() + 1, std::min(entry.last_packed_input, node.inputs.size() - 1),
                kNoValue);
    return op;
  };
  absl::StatusOr<Operator> op = prepare();
  SPOTTER_RETURN_IF_ERROR(Within(node.Label(), op.status()));
  return op;
}

std::vector<absl::string_view> OperatorNames() {
  std::vector<absl::string_view> names;
  for (const Entry& entry : kOperators) names.push_back(entry.op);
  return names;
}

}  // namespace spotter
