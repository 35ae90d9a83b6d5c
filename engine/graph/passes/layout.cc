// Rewrites that spare the copying of pictures.

#include <algorithm>

#include "engine/graph/node_reader.h"
#include "engine/graph/passes.h"

namespace spotter {
namespace {

bool IsFilledWith(const HostTensor* tensor, int64_t size, float value) {
  return tensor != nullptr && tensor->shape() == Shape{size} &&
         tensor->Floats() == std::vector<float>(size, value);
}

// The zeros that a Pad puts around a picture: top, left, bottom and right.
std::optional<Shape> ZeroBorder(const Graph& graph, const Node& pad) {
  NodeReader reader(graph, pad);
  const HostTensor* given = reader.Constant(1);
  const Shape pads =
      given != nullptr ? given->Integers() : reader.Find<Shape>("pads").value_or(Shape());
  const bool zeros = reader.Text("mode", "constant") == "constant" &&
                     reader.Float("value", 0) == 0 &&
                     (pad.input(2) == kNoValue || graph.Scalar(pad.input(2)) == 0.0f);
  const auto in_range = [](int64_t width) { return width >= 0 && width <= kMaxElements; };
  if (!zeros || !reader.Finish().ok() || pad.input(3) != kNoValue || pads.size() != 8 ||
      !std::ranges::all_of(pads, in_range) || pads[0] + pads[1] + pads[4] + pads[5] != 0) {
    return std::nullopt;
  }
  return Shape{pads[2], pads[3], pads[6], pads[7]};
}

}  // namespace

void RecognizeGroupNorm(Graph& graph) {
  const Links links(graph);
  for (const Node& back : graph.nodes) {
    if (back.op != "Reshape") continue;
    Node* norm = links.ExclusiveProducer(back.input(0), "InstanceNormalization");
    const Node* split = norm != nullptr ? links.Producer(norm->input(0), "Reshape") : nullptr;
    const HostTensor* grouped = split != nullptr ? graph.Constant(split->input(1)) : nullptr;
    if (grouped == nullptr || grouped->size() != 3 ||
        NodeReader(graph, *split).Int("allowzero", 0) != 0)
      continue;
    const int64_t groups = grouped->Integers()[1];
    // A 0 in the last shape would copy an extent of the grouped one.
    const HostTensor* shape = graph.Constant(back.input(1));
    const bool spelled_out = shape != nullptr ? std::ranges::count(shape->Integers(), 0) == 0
                                              : links.Producer(back.input(1), "Shape") != nullptr;
    if (spelled_out && groups > 0 && IsFilledWith(graph.Constant(norm->input(1)), groups, 1) &&
        IsFilledWith(graph.Constant(norm->input(2)), groups, 0)) {
      norm->op = "StandardizeGroups";
      norm->inputs = split->inputs;
    }
  }
  RemoveDeadNodes(graph);
}

void RejoinSplits(Graph& graph) {
  const Links links(graph);
  for (Node& concat : graph.nodes) {
    if (concat.op != "Concat") continue;
    std::vector<ValueId> parts;
    for (auto next = concat.inputs.begin(); next != concat.inputs.end();) {
      const Node* split = links.Producer(*next, "Split");
      const bool whole = split != nullptr &&
                         concat.inputs.end() - next >= std::ssize(split->outputs) &&
                         std::equal(split->outputs.begin(), split->outputs.end(), next) &&
                         NodeReader(graph, *split).Int("axis", 0) ==
                             NodeReader(graph, concat).Find<int64_t>("axis");
      parts.push_back(whole ? split->input(0) : *next);
      next += whole ? std::ssize(split->outputs) : 1;
    }
    concat.inputs = std::move(parts);
  }
  RemoveDeadNodes(graph);
}

void FoldPads(Graph& graph) {
  const Links links(graph);
  for (Node& conv : graph.nodes) {
    const Node* pad = conv.op == "Conv" ? links.ExclusiveProducer(conv.input(0), "Pad") : nullptr;
    std::optional<Shape> border = pad != nullptr ? ZeroBorder(graph, *pad) : std::nullopt;
    if (!border) continue;
    NodeReader reader(graph, conv);
    WindowRule rule = WindowRule::Read(reader);
    reader.Ignore("group");
    rule.kernel_shape.clear();
    if (!reader.Finish().ok() || rule.pads_same() || !rule.ForKernel({1, 1}).ok()) continue;
    for (size_t i = 0; i < rule.pads.size(); ++i) (*border)[i] += rule.pads[i];
    conv.attributes.erase("auto_pad");
    conv.attributes["pads"] = *border;
    conv.inputs[0] = pad->input(0);
  }
  RemoveDeadNodes(graph);
}

}  // namespace spotter
