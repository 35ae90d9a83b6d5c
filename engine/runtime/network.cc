#include "engine/runtime/network.h"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include "engine/graph/passes.h"
#include "engine/onnx/import.h"
#include "engine/runtime/fold_constants.h"
#include "engine/runtime/operators.h"

namespace spotter {

absl::StatusOr<std::unique_ptr<Network>> Network::FromOnnx(absl::string_view bytes, cpu::Isa isa) {
  SPOTTER_ASSIGN_OR_RETURN(Graph graph, ImportOnnx(bytes, CheckOperator));
  return Compile(std::move(graph), isa);
}

absl::StatusOr<std::unique_ptr<Network>> Network::Compile(Graph graph, cpu::Isa isa) {
  SPOTTER_RETURN_IF_ERROR(cpu::CheckSupported(isa));
  SPOTTER_RETURN_IF_ERROR(FoldConstants(graph, isa));
  Optimize(graph);
  std::unique_ptr<Network> network(new Network(std::move(graph), isa));
  for (Node& node : network->graph_.nodes) {
    SPOTTER_ASSIGN_OR_RETURN(network->operators_.emplace_back(),
                             PrepareOperator(network->graph_, node, isa));
  }
  // No node is dead by now, so this only frees the weights that were packed.
  RemoveDeadNodes(network->graph_);
  return network;
}

absl::Status Network::CheckInputs(const std::vector<TensorDesc>& inputs) const {
  if (inputs.size() != graph_.inputs.size()) {
    return Invalid("the model takes ", graph_.inputs.size(), " inputs, but got ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const GraphInput& declared = graph_.inputs[i];
    const auto fits = [](int64_t extent, int64_t wanted) {
      return wanted == kFreeExtent || extent == wanted;
    };
    if (inputs[i].type != declared.type ||
        !std::ranges::equal(inputs[i].shape, declared.shape, fits)) {
      return Invalid("input \"", absl::Utf8SafeCEscape(graph_.values[declared.value].name),
                     "\" must be ", ToString(declared.type), " ",
                     absl::StrReplaceAll(ToString(declared.shape), {{"-1", "any"}}), ", but is ",
                     ToString(inputs[i].type), " ", ToString(inputs[i].shape));
    }
    SPOTTER_RETURN_IF_ERROR(CheckedElementCount(inputs[i].shape).status());
  }
  return absl::OkStatus();
}

absl::Status Network::LowerAll(const std::vector<TensorDesc>& inputs, PlanBuilder& builder) const {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    builder.Bind(
        graph_.inputs[i].value,
        {inputs[i].type, inputs[i].shape, StridesOf(inputs[i]), {Storage::Kind::kInput, i}});
  }
  for (size_t i = 0; i < operators_.size(); ++i)
    SPOTTER_RETURN_IF_ERROR(builder.Lower(graph_.nodes[i], operators_[i]));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Plan>> Network::PlanFor(
    const std::vector<TensorDesc>& inputs) const {
  const std::lock_guard lock(cache_mutex_);
  if (const auto found = std::ranges::find(cache_, inputs, &CachedPlan::inputs);
      found != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, found);
    return found->plan;
  }
  SPOTTER_RETURN_IF_ERROR(CheckInputs(inputs));
  // The first pass infers the shapes, and so learns which values can be made inside a Concat.
  PlanBuilder survey(graph_, isa_);
  SPOTTER_RETURN_IF_ERROR(LowerAll(inputs, survey));
  PlanBuilder builder(graph_, isa_, survey.slots());
  SPOTTER_RETURN_IF_ERROR(LowerAll(inputs, builder));
  SPOTTER_ASSIGN_OR_RETURN(Plan plan, std::move(builder).Finish());

  if (cache_.size() == kCachedPlans) cache_.pop_back();
  cache_.push_front({inputs, std::make_shared<Plan>(std::move(plan))});
  return cache_.front().plan;
}

absl::StatusOr<std::vector<HostTensor>> Network::Run(std::span<const HostTensor> inputs,
                                                     cpu::Context& context) const {
  std::vector<TensorDesc> descs;
  std::vector<const void*> addresses;
  for (const HostTensor& input : inputs) {
    descs.push_back(input.desc());
    addresses.push_back(input.data());
  }
  SPOTTER_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan, PlanFor(descs));
  cpu::Buffer arena;
  const Plan::Memory memory = {addresses, arena.Reserve(plan->arena_bytes())};
  SPOTTER_RETURN_IF_ERROR(plan->Run(context, memory));
  std::vector<HostTensor> outputs;
  for (const View& view : plan->outputs()) {
    const auto* values = static_cast<const std::byte*>(plan->Output(outputs.size(), memory));
    HostTensor& output = outputs.emplace_back(view.type, view.shape);
    std::copy_n(values, output.byte_size(), output.data());
  }
  return outputs;
}

}  // namespace spotter
