#include "engine/runtime/network.h"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include "engine/graph/passes.h"
#include "engine/onnx/external_data.h"
#include "engine/onnx/file.h"
#include "engine/onnx/import.h"
#include "engine/runtime/operators.h"
#include "engine/runtime/optimize.h"

namespace spotter {
namespace {

// Nodes that share a tensor each pack a copy of their own, so the file's size is no bound.
absl::Status CheckWeights(const Graph& graph, const PlanLimits& limits) {
  int64_t bytes = 0;
  for (const Node& node : graph.nodes) {
    const HostTensor* weights = graph.Constant(node.input(1));
    if (weights != nullptr && (node.op.starts_with("Conv") || node.op.starts_with("MatMul")))
      bytes += weights->byte_size();
  }
  if (bytes <= limits.bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the layers' weights would take ", bytes >> 20,
                                                   " MiB, past the limit of ", limits.bytes >> 20));
}

}  // namespace

std::map<std::string, int> UnsupportedOperators(absl::string_view bytes) {
  std::map<std::string, int> counts;
  ImportOnnx(bytes, [&](const Node& node) {
    if (!IsSupported(node.op)) ++counts[node.op];
    return CheckOperator(node);
  }).IgnoreError();
  return counts;
}

absl::StatusOr<std::unique_ptr<Network>> Network::FromFile(const std::filesystem::path& path,
                                                           cpu::Isa isa, Precision precision,
                                                           Target target) {
  ExternalData external(path);
  const auto import = [&]() -> absl::StatusOr<Graph> {
    SPOTTER_ASSIGN_OR_RETURN(const std::string bytes, ReadOnnxFile(path));
    return ImportOnnx(bytes, CheckOperator, &external);
  };
  SPOTTER_ASSIGN_OR_RETURN(Graph graph, import());
  SPOTTER_ASSIGN_OR_RETURN(auto network, Compile(std::move(graph), isa, precision, {}, target));
  network->files_ = {path};
  network->files_.append_range(external.files());
  return network;
}

absl::StatusOr<std::unique_ptr<Network>> Network::FromOnnx(absl::string_view bytes, cpu::Isa isa,
                                                           Precision precision, Target target) {
  SPOTTER_ASSIGN_OR_RETURN(Graph graph, ImportOnnx(bytes, CheckOperator));
  return Compile(std::move(graph), isa, precision, {}, target);
}

absl::StatusOr<std::unique_ptr<Network>> Network::Compile(Graph graph, cpu::Isa isa,
                                                          Precision precision,
                                                          const PlanLimits& limits, Target target) {
  SPOTTER_RETURN_IF_ERROR(cpu::CheckSupported(isa));
  SPOTTER_RETURN_IF_ERROR(Optimize(graph, isa, limits));
  SPOTTER_RETURN_IF_ERROR(CheckWeights(graph, limits));
  graph.for_device = target == Target::kDevice;
  if (graph.for_device) DropDynamicQuantization(graph);
  if (precision == Precision::kFast && (graph.for_device || cpu::HasBfloatDot(isa)))
    NarrowPictures(graph);
  std::unique_ptr<Network> network(new Network(std::move(graph), isa, limits));
  for (Node& node : network->graph_.nodes) {
    SPOTTER_ASSIGN_OR_RETURN(network->operators_.emplace_back(),
                             PrepareOperator(network->graph_, node, isa));
  }
  // No node is dead by now, so this only frees the weights that were packed.
  RemoveDeadNodes(network->graph_);
  return network;
}

absl::string_view Network::precision() const {
  const auto on_integers = [](const Node& node) {
    return !node.filter_quantization.empty() || node.op == "ConvInteger";
  };
  if (std::ranges::any_of(graph_.nodes, on_integers)) return "int8";
  if (std::ranges::none_of(graph_.nodes, &Node::may_round_operands)) return "f32";
  return graph_.for_device ? "f16" : "bf16";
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
    const bool widened = inputs[i].type == DataType::kF32 && declared.type == DataType::kF16;
    const bool trimmed = trimmed_sizes_ && trimmed_sizes_->CutTo(inputs[i].shape);
    if ((inputs[i].type != declared.type && !widened) ||
        !(trimmed || std::ranges::equal(inputs[i].shape, declared.shape, fits))) {
      return Invalid("input \"", absl::Utf8SafeCEscape(graph_.values[declared.value].name),
                     "\" must be ", ToString(declared.type), " ",
                     absl::StrReplaceAll(ToString(declared.shape), {{"-1", "any"}}), ", but is ",
                     ToString(inputs[i].type), " ", ToString(inputs[i].shape));
    }
    SPOTTER_RETURN_IF_ERROR(CheckShape(inputs[i].shape));
  }
  return absl::OkStatus();
}

absl::StatusOr<Network::Tail> Network::LowerAll(const std::vector<TensorDesc>& inputs,
                                                PlanBuilder& builder) const {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    builder.Bind(
        graph_.inputs[i].value,
        {inputs[i].type, inputs[i].shape, StridesOf(inputs[i]), {Storage::Kind::kInput, i}});
  }
  Tail tail = {.makes = std::vector<bool>(graph_.values.size())};
  const auto waits = [&](ValueId value) { return value != kNoValue && tail.makes[value]; };
  for (size_t i = 0; i < operators_.size(); ++i) {
    const Node& node = graph_.nodes[i];
    const absl::Status status = std::ranges::any_of(node.inputs, waits)
                                    ? NeedsValues()
                                    : builder.Lower(node, operators_[i]);
    if (status.code() != NeedsValues().code()) {
      SPOTTER_RETURN_IF_ERROR(status);
      continue;
    }
    tail.nodes.push_back(i);
    for (const ValueId value : node.inputs) {
      if (value != kNoValue && !waits(value)) tail.reads.push_back(value);
    }
    for (const ValueId value : node.outputs) tail.makes[value] = true;
  }
  return tail;
}

// The plan's results are what the tail reads, and then the outputs that are not the tail's.
absl::StatusOr<Plan> Network::MakePlan(const std::vector<TensorDesc>& inputs) const {
  cpu::Context folding;
  // The first pass infers the shapes, and so learns which values can be made inside a Concat.
  PlanBuilder survey(graph_, isa_, limits_, folding);
  SPOTTER_RETURN_IF_ERROR(LowerAll(inputs, survey).status());
  PlanBuilder builder(graph_, isa_, limits_, folding, survey.slots());
  SPOTTER_ASSIGN_OR_RETURN(Tail tail, LowerAll(inputs, builder));

  std::vector<View> results;
  results.reserve(tail.reads.size() + graph_.outputs.size());
  for (const ValueId value : tail.reads) results.push_back(builder.Find(value));
  std::vector<TensorDesc> outputs;
  for (const ValueId value : graph_.outputs) {
    TensorDesc& output = outputs.emplace_back();
    if (tail.makes[value]) continue;
    SPOTTER_ASSIGN_OR_RETURN(results.emplace_back(), builder.Result(value));
    output = {results.back().type, results.back().shape};
  }
  return std::move(builder).Finish(
      std::move(results), std::move(outputs),
      [this, tail = std::move(tail)](cpu::Context& context, std::vector<View> made) {
        return RunTail(tail, context, std::move(made));
      });
}

absl::StatusOr<std::vector<Plan::Output>> Network::RunTail(const Tail& tail, cpu::Context& context,
                                                           std::vector<View> results) const {
  std::optional<PlanBuilder> builder;
  if (!tail.nodes.empty()) builder.emplace(graph_, isa_, limits_, context);
  auto result = results.begin();
  for (const ValueId value : tail.reads) builder->Bind(value, std::move(*result++));
  for (const size_t i : tail.nodes)
    SPOTTER_RETURN_IF_ERROR(builder->Lower(graph_.nodes[i], operators_[i]));

  std::vector<Plan::Output> outputs;
  for (const ValueId value : graph_.outputs) {
    SPOTTER_ASSIGN_OR_RETURN(View view,
                             tail.makes[value] ? builder->Result(value) : std::move(*result++));
    outputs.push_back(AsOutput(std::move(view)));
  }
  return outputs;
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
  SPOTTER_ASSIGN_OR_RETURN(Plan plan, MakePlan(inputs));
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
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Plan::Output> results,
                           plan->Run(context, {addresses, arena.Reserve(plan->arena_bytes())}));
  return CopyOutputs(results);
}

std::vector<HostTensor> Network::CopyOutputs(std::span<const Plan::Output> results) const {
  std::vector<HostTensor> outputs;
  for (const Plan::Output& result : results) {
    const bool half = graph_.values[graph_.outputs[outputs.size()]].declared_type == DataType::kF16;
    HostTensor& output = outputs.emplace_back(result.desc.type, result.desc.shape);
    std::copy_n(static_cast<const std::byte*>(result.data), output.byte_size(), output.data());
    if (half) output = output.As(DataType::kF16);
  }
  return outputs;
}

}  // namespace spotter
