#include "engine/detect/family.h"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include "engine/detect/head.h"

namespace spotter {
namespace {

constexpr Family (*kFamilies[])() = {SpotterFamily, YoloxFamily};

constexpr int64_t kMaxInputSide = 4096;

std::set<std::string> TailArithmetic(const Graph& graph) {
  constexpr absl::string_view kArranging[] = {"Cast",     "Concat",  "Flatten",   "Gather",
                                              "Identity", "Reshape", "Sigmoid",   "Slice",
                                              "Split",    "Squeeze", "Transpose", "Unsqueeze"};
  std::set<std::string> found;
  std::set<ValueId> tail(graph.outputs.begin(), graph.outputs.end());
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile libstdc++'s views.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId value) { return tail.contains(value); }))
      continue;
    if (node->op == "Conv") {
      if (node->residual_order != Residual::kNone) found.insert("Add");
      continue;
    }
    if (std::ranges::find(kArranging, node->op) == std::end(kArranging)) found.insert(node->op);
    // But for Concat, further inputs are shapes and indices.
    tail.insert(node->inputs.begin(),
                node->op == "Concat" ? node->inputs.end() : node->inputs.begin() + 1);
  }
  return found;
}

absl::Status CheckInput(const Graph& graph) {
  if (graph.inputs.size() != 1)
    return Unsupported("the model has ", graph.inputs.size(), " inputs, but must have one");
  const GraphInput& input = graph.inputs[0];
  const Shape& shape = input.shape;
  if (input.type != DataType::kF32 || shape.size() != 4 ||
      (shape[0] != 1 && shape[0] != kFreeExtent) || (shape[1] != 3 && shape[1] != kFreeExtent)) {
    return Unsupported("the model's input is ", ToString(input.type), " ", ToString(shape),
                       ", but must be F32 [1,3,H,W]");
  }
  for (const int64_t side : {shape[2], shape[3]}) {
    if (side != kFreeExtent && (side == 0 || side > kMaxInputSide || side % kCanvasMultiple != 0)) {
      return Unsupported("the model's input is ", ToString(shape),
                         ", but its sides must be multiples of ", kCanvasMultiple, " up to ",
                         kMaxInputSide);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Signature> SignatureAt(const Network& network, Extent canvas) {
  const Graph& graph = network.graph();
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, PlanForCanvas(network, canvas));
  Signature signature = {.canvas = canvas, .tail_arithmetic = TailArithmetic(graph)};
  for (const TensorDesc& output : plan->outputs()) {
    if (output.type != DataType::kF32)
      return Unsupported("an output is ", ToString(output.type), ", but must be F32");
    signature.outputs.push_back(
        {graph.values[graph.outputs[signature.outputs.size()]].name, output.shape});
  }
  return signature;
}

// Exports often declare a free size and still bake one into the graph, so each canvas that trimming
// can give is tried.
bool TakesAnyCanvas(const Network& network, const Recognized& model) {
  const Shape& declared = network.graph().inputs[0].shape;
  if (declared[2] != kFreeExtent || declared[3] != kFreeExtent) return false;
  for (const auto axis : {&Extent::height, &Extent::width}) {
    Extent canvas = model.input_size;
    while ((canvas.*axis -= kCanvasMultiple) > 0) {
      const absl::StatusOr<Signature> signature = SignatureAt(network, canvas);
      const absl::StatusOr<Head> head =
          signature.ok() ? model.family.match(*signature) : signature.status();
      if (!head.ok() || head->classes != model.head.classes) return false;
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> PlanForCanvas(const Network& network, Extent canvas) {
  return network.PlanFor({{DataType::kF32, {1, 3, canvas.height, canvas.width}, Layout::kNhwc}});
}

absl::StatusOr<Recognized> Recognize(const Network& network, absl::string_view family_name) {
  SPOTTER_RETURN_IF_ERROR(CheckInput(network.graph()));
  const Shape& declared = network.graph().inputs[0].shape;
  std::vector<Recognized> matches;
  std::vector<absl::string_view> names;
  std::vector<std::string> objections;
  for (const auto describe : kFamilies) {
    const Family family = describe();
    names.push_back(family.name);
    if (!family_name.empty() && family_name != family.name) continue;
    const auto side = [&](int64_t extent) {
      return extent == kFreeExtent ? family.default_side : extent;
    };
    const Extent size = {side(declared[2]), side(declared[3])};
    SPOTTER_ASSIGN_OR_RETURN(const Signature signature, SignatureAt(network, size));
    absl::StatusOr<Head> head = family.match(signature);
    if (head.ok()) {
      matches.push_back({.family = family, .input_size = size, .head = *std::move(head)});
    } else {
      objections.push_back(absl::StrCat("not ", family.name, ": ", head.status().message()));
    }
  }
  if (matches.size() > 1)
    return Invalid("the model fits several families; choose one with --family");
  if (matches.empty() && objections.empty()) {
    return Invalid("unknown family \"", absl::Utf8SafeCEscape(family_name), "\"; there are ",
                   absl::StrJoin(names, ", "));
  }
  if (matches.empty()) return Unsupported("the model is ", absl::StrJoin(objections, "; and "));
  matches[0].any_canvas = TakesAnyCanvas(network, matches[0]);
  return std::move(matches[0]);
}

}  // namespace spotter
