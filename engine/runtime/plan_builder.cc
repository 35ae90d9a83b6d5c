#include "engine/runtime/plan_builder.h"

#include <algorithm>

#include "kernels/cpu/elementwise.h"

namespace spotter {
namespace {

// For the arena, and again for the constants that are computed.
constexpr int64_t kMaxBytes = int64_t{2} << 30;

absl::Status CheckBytes(absl::string_view what, int64_t bytes) {
  if (bytes <= kMaxBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(what, " would take ", bytes >> 20, " MiB, past the limit of ", kMaxBytes >> 20));
}

}  // namespace

PlanBuilder::PlanBuilder(const Graph& graph, cpu::Isa isa, Slots slots)
    : graph_(graph), isa_(isa), slots_(std::move(slots)), views_(graph.values.size()) {}

const View& PlanBuilder::Find(ValueId value) {
  const auto& constant = graph_.values[value].constant;
  if (views_[value].type == DataType::kNone && constant != nullptr)
    Bind(value, ConstantView(constant));
  return views_[value];
}

absl::Status PlanBuilder::Lower(const Node& node, const Operator& op) {
  node_ = &node;
  folding_ = std::ranges::all_of(
      node.inputs, [&](ValueId value) { return value == kNoValue || Find(value).is_constant(); });
  return Within(node.Label(), op(*this));
}

absl::StatusOr<Plan> PlanBuilder::Finish() && {
  std::vector<View> outputs;
  for (const ValueId value : graph_.outputs) {
    SPOTTER_ASSIGN_OR_RETURN(outputs.emplace_back(), RowMajor(Find(value)));
  }
  Plan plan(std::move(steps_), std::move(blocks_), std::move(outputs));
  SPOTTER_RETURN_IF_ERROR(CheckBytes("the network's tensors", plan.arena_bytes()));
  return plan;
}

absl::StatusOr<std::shared_ptr<const HostTensor>> PlanBuilder::Evaluate(const View& view) {
  if (!view.is_constant())
    return Unsupported("a shape, index or scale that depends on the data is not supported");
  if (view.shape == view.storage.constant->shape() && view.IsRowMajor())
    return view.storage.constant;
  SPOTTER_ASSIGN_OR_RETURN(const View copy, Rearranged(view, DenseStrides));
  return copy.storage.constant;
}

absl::StatusOr<std::optional<Shape>> PlanBuilder::Integers(size_t input,
                                                           const std::optional<Shape>& attribute) {
  if (!HasInput(input)) return attribute;
  SPOTTER_ASSIGN_OR_RETURN(const auto tensor, Evaluate(Input(input)));
  if (tensor->type() != DataType::kS64 && tensor->type() != DataType::kS32) {
    return Invalid("input ", input, " is ", ToString(tensor->type()), ", but must hold integers");
  }
  return tensor->Integers();
}

absl::StatusOr<View> PlanBuilder::Allocate(DataType type, const Shape& shape,
                                           StridesFor strides_for, bool constant) {
  SPOTTER_ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(shape));
  View view = {type, shape, strides_for(shape)};
  if (constant) {
    SPOTTER_RETURN_IF_ERROR(
        CheckBytes("the computed constants", constant_bytes_ += count * SizeOf(type)));
    view.storage.constant = std::make_shared<HostTensor>(type, shape);
  } else {
    view.storage = {Storage::Kind::kArena, static_cast<int>(blocks_.size())};
    blocks_.push_back({.bytes = count * SizeOf(type)});
  }
  return view;
}

absl::StatusOr<View> PlanBuilder::NewTemporary(DataType type, const Shape& shape,
                                               StridesFor strides_for) {
  return Allocate(type, shape, strides_for, folding_);
}

// A concatenation is allocated when the first of its parts is, and may have a slot of its own.
absl::StatusOr<View> PlanBuilder::AllocateValue(ValueId value, const Shape& shape) {
  View& view = views_[value];
  if (view.type != DataType::kNone) return view;
  if (const auto found = slots_.find(value); found != slots_.end()) {
    const Slot& slot = found->second;
    SPOTTER_ASSIGN_OR_RETURN(const View whole, AllocateValue(slot.whole, slot.whole_shape));
    return view = whole.Sliced(1, slot.first_channel, shape[1]);
  }
  SPOTTER_ASSIGN_OR_RETURN(view, Allocate(DataType::kF32, shape, NhwcStrides, false));
  return view;
}

absl::StatusOr<View> PlanBuilder::NewOutput(DataType type, const Shape& shape,
                                            StridesFor strides_for) {
  const ValueId value = node_->outputs[0];
  if (views_[value].type != DataType::kNone || slots_.contains(value))
    return AllocateValue(value, shape);
  SPOTTER_ASSIGN_OR_RETURN(views_[value], NewTemporary(type, shape, strides_for));
  return views_[value];
}

void PlanBuilder::OfferSlot(size_t input, const View& whole, int64_t first_channel) {
  const View& part = Input(input);
  if (whole.type == DataType::kF32 && whole.AsNhwc() && part.AsNhwc() && !part.is_constant()) {
    slots_.try_emplace(node_->inputs[input], Slot{node_->outputs[0], whole.shape, first_channel});
  }
}

absl::Status PlanBuilder::Emit(std::vector<View> inputs, const View& output, Step::Function run) {
  if (!output.is_constant()) {
    steps_.push_back({std::move(inputs), output, std::move(run)});
    return absl::OkStatus();
  }
  Step::Inputs addresses = {};
  std::ranges::transform(inputs, addresses.begin(), ConstantAddress);
  cpu::Context context;
  // The constant was allocated for this step to fill.
  return run(context, addresses, const_cast<void*>(ConstantAddress(output)));
}

absl::Status PlanBuilder::EmitElementwise(ElementwiseOp op, const View& a, const View& b,
                                          const View& output, const Activation& activation) {
  if (output.size() == 0) return absl::OkStatus();
  const ElementwiseDesc desc = {op,
                                output.shape,
                                a.Broadcast(output.shape).strided(),
                                b.Broadcast(output.shape).strided(),
                                output.strided(),
                                activation};
  SPOTTER_ASSIGN_OR_RETURN(auto kernel, cpu::Elementwise::Create(desc, isa_));
  return Emit(
      {a, b}, output,
      [kernel = std::move(kernel)](cpu::Context& context, const Step::Inputs& in, void* out) {
        return kernel.Run(context, in[0], in[1], out);
      });
}

absl::Status PlanBuilder::EmitCopy(const View& from, const View& to, const Activation& activation) {
  return EmitElementwise(ElementwiseOp::kCopy, from, from, to, activation);
}

absl::StatusOr<View> PlanBuilder::Rearranged(const View& view, StridesFor strides_for) {
  SPOTTER_ASSIGN_OR_RETURN(View copy,
                           Allocate(view.type, view.shape, strides_for, view.is_constant()));
  SPOTTER_RETURN_IF_ERROR(EmitCopy(view, copy));
  return copy;
}

absl::StatusOr<View> PlanBuilder::RowMajor(const View& view) {
  return view.IsRowMajor() ? view : Rearranged(view, DenseStrides);
}

absl::StatusOr<View> PlanBuilder::Nhwc(const View& view) {
  if (view.type != DataType::kF32 || view.rank() != 4 || view.size() == 0) {
    return Unsupported("the input is ", ToString(view.type), " ", ToString(view.shape),
                       ", but must be F32 [N,C,H,W] and not empty");
  }
  return view.AsNhwc() ? view : Rearranged(view, NhwcStrides);
}

}  // namespace spotter
