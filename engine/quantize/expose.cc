#include "engine/quantize/expose.h"

#include <algorithm>

#include "engine/onnx/import.h"
#include "engine/runtime/operators.h"

namespace spotter::quantize {

absl::StatusOr<std::unique_ptr<Network>> Expose(absl::string_view model,
                                                std::span<const std::string> tensors,
                                                cpu::Isa isa) {
  SPOTTER_ASSIGN_OR_RETURN(Graph graph, ImportOnnx(model, CheckOperator));
  graph.outputs.clear();
  for (const std::string& name : tensors) {
    const auto found = std::ranges::find(graph.values, name, &Value::name);
    if (found == graph.values.end()) return Invalid("the model has no tensor ", Quoted(name));
    graph.outputs.push_back(found - graph.values.begin());
  }
  return Network::Compile(std::move(graph), isa);
}

absl::StatusOr<std::shared_ptr<const Plan>> PlanLike(const Network& network,
                                                     std::span<const HostTensor> inputs) {
  std::vector<TensorDesc> descs;
  for (const HostTensor& input : inputs) descs.push_back(input.desc());
  return network.PlanFor(descs);
}

}  // namespace spotter::quantize
