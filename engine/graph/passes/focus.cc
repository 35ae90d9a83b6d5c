#include <algorithm>
#include <array>
#include <optional>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"

namespace spotter {
namespace {

// picture[:, :, start.height::2, start.width::2] of a graph input
struct Phase {
  ValueId picture;
  Extent start = {-1, -1};
};

// Adds the axes of one Slice to `phase`. False unless each takes every other pixel up to the end.
bool ReadSlice(const Graph& graph, const Node& slice, Phase& phase) {
  std::array<Shape, 4> arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const HostTensor* argument = graph.Constant(slice.input(i + 1));
    if (argument == nullptr) return false;
    arguments[i] = argument->Integers();
    if (arguments[i].size() != arguments[0].size()) return false;
  }
  const auto& [starts, ends, axes, steps] = arguments;
  for (size_t i = 0; i < axes.size(); ++i) {
    if ((axes[i] != 2 && axes[i] != 3) || steps[i] != 2 || ends[i] < kMaxElements) return false;
    int64_t& start = axes[i] == 2 ? phase.start.height : phase.start.width;
    if (start != -1 || (starts[i] != 0 && starts[i] != 1)) return false;
    start = starts[i];
  }
  phase.picture = slice.input(0);
  return slice.attributes.empty();
}

std::optional<Phase> TracePhase(const Graph& graph, const Links& links, ValueId value) {
  Phase phase = {value};
  while (const Node* slice = links.Producer(phase.picture, "Slice")) {
    if (!ReadSlice(graph, *slice, phase)) return std::nullopt;
  }
  if (phase.start.height < 0 || phase.start.width < 0) return std::nullopt;
  return phase;
}

// With an odd size the phases would differ in size, and the original graph would be an error.
bool IsEvenPicture(const Graph& graph, ValueId value, int64_t channels) {
  return std::ranges::any_of(graph.inputs, [&](const GraphInput& input) {
    const Shape& shape = input.shape;
    return input.value == value && shape.size() == 4 && shape[1] == channels && shape[2] % 2 == 0 &&
           shape[3] % 2 == 0;
  });
}

// Tap (i, j) of a phase's channels becomes tap (2i + start.height, 2j + start.width).
HostTensor Interleave(const HostTensor& weights, const std::vector<Phase>& phases) {
  const int64_t channels = weights.shape()[1] / std::ssize(phases);
  const Extent kernel = weights.desc().extent();
  HostTensor result(DataType::kF32,
                    {weights.shape()[0], channels, 2 * kernel.height, 2 * kernel.width});
  const auto* from = weights.data<float>();
  for (int64_t k = 0; k < weights.shape()[0]; ++k) {
    for (const Phase& phase : phases) {
      for (int64_t row = k * channels * kernel.height; row < (k + 1) * channels * kernel.height;
           ++row) {
        float* to = result.data<float>() + (2 * row + phase.start.height) * 2 * kernel.width +
                    phase.start.width;
        for (int64_t j = 0; j < kernel.width; ++j) to[2 * j] += *from++;
      }
    }
  }
  return result;
}

void FoldInto(Graph& graph, const Links& links, Node& conv) {
  const Node* stack = links.Producer(conv.input(0), "Concat");
  const HostTensor* weights = graph.Constant(conv.input(1));
  if (stack == nullptr || stack->inputs.size() != 4 ||
      NodeReader(graph, *stack).Int("axis", 0) != 1)
    return;
  if (weights == nullptr || !CheckPicture("weights", weights->desc(), {DataType::kF32}).ok())
    return;

  std::vector<Phase> phases;
  for (const ValueId value : stack->inputs) {
    const std::optional<Phase> phase = TracePhase(graph, links, value);
    if (!phase || (!phases.empty() && phase->picture != phases[0].picture)) return;
    phases.push_back(*phase);
  }
  const int64_t channels = weights->shape()[1];
  if (channels % 4 != 0 || !IsEvenPicture(graph, phases[0].picture, channels / 4)) return;

  NodeReader reader(graph, conv);
  const Extent kernel = weights->desc().extent();
  const WindowRule rule = WindowRule::Read(reader);
  const auto axes = rule.ForKernel({kernel.height, kernel.width});
  if (reader.Int("group", 1) != 1 || rule.pads_same() || !axes.ok() || !reader.Finish().ok())
    return;
  const Window window = ToWindow(*axes);
  if (window.dilation != Extent{1, 1}) return;
  conv.attributes = {{"strides", Shape{2 * window.stride.height, 2 * window.stride.width}},
                     {"pads", Shape{2 * window.pad_before.height, 2 * window.pad_before.width,
                                    2 * window.pad_after.height, 2 * window.pad_after.width}}};
  conv.inputs[0] = phases[0].picture;
  conv.inputs[1] = graph.AddConstant(conv.name + "/weights", Interleave(*weights, phases));
}

}  // namespace

void FoldFocus(Graph& graph) {
  const Links links(graph);
  for (Node& node : graph.nodes) {
    if (node.op == "Conv") FoldInto(graph, links, node);
  }
  RemoveDeadNodes(graph);
}

}  // namespace spotter
