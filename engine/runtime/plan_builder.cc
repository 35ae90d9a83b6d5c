#include "engine/runtime/plan_builder.h"

#include <algorithm>

#include "kernels/cpu/elementwise.h"

namespace spotter {
namespace {

// Placing the blocks takes time with the square of their number.
constexpr int64_t kMaxSteps = 32768;
constexpr int kMaxNesting = 100;

absl::Status CheckLimit(absl::string_view what, int64_t amount, int64_t limit,
                        absl::string_view unit) {
  if (amount <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(what, " would take ", amount, " ", unit, ", past the limit of ", limit));
}

absl::Status CheckBytes(absl::string_view what, int64_t bytes, int64_t limit) {
  return CheckLimit(what, CeilDiv(bytes, 1 << 20), limit >> 20, "MiB");
}

bool IsStoredAs(const View& view, const Value& value) {
  return view.type == value.narrow_type().value_or(DataType::kF32) &&
         view.quantization == value.quantization.value_or(Quantization());
}

}  // namespace

absl::Status NeedsValues() {
  return absl::FailedPreconditionError("its shapes depend on the data");
}

PlanBuilder::PlanBuilder(const Graph& graph, cpu::Isa isa, const PlanLimits& limits,
                         cpu::Context& context, Slots slots)
    : graph_(graph),
      isa_(isa),
      limits_(limits),
      context_(context),
      slots_(std::move(slots)),
      views_(graph.values.size()) {}

const View& PlanBuilder::Find(ValueId value) {
  const auto& constant = graph_.values[value].constant;
  if (views_[value].type == DataType::kNone && constant != nullptr)
    Bind(value, ConstantView(constant));
  return views_[value];
}

absl::Status PlanBuilder::Lower(const Node& node, const Operator& op) {
  node_ = &node;
  const absl::Status status = Run(op);
  node_ = nullptr;
  return status.ok() ? status : Within(node.Label(), status);
}

absl::Status PlanBuilder::Run(const Operator& op) {
  inputs_.clear();
  for (const ValueId value : node_->inputs) {
    if (value != kNoValue && Find(value).type == DataType::kF16) {
      SPOTTER_ASSIGN_OR_RETURN(views_[value], Decoded(views_[value]));
    }
    inputs_.push_back(value == kNoValue ? View() : views_[value]);
  }
  folding_ = std::ranges::all_of(inputs_, &View::is_constant);
  SPOTTER_RETURN_IF_ERROR(op(*this));

  const ValueId value = node_->outputs[0];
  const View& made = views_[value];
  if (!graph_.values[value].narrow_type() || IsStoredAs(made, graph_.values[value]))
    return absl::OkStatus();
  if (made.type == DataType::kF16) {
    SPOTTER_ASSIGN_OR_RETURN(views_[value], Decoded(made));
  }
  if (made.value_type() != DataType::kF32)
    return Unsupported("its result is ", ToString(made.type), ", but must be F32");
  const View real = std::exchange(views_[value], {});
  SPOTTER_ASSIGN_OR_RETURN(const View codes,
                           NewStoredOutput(DataType::kF32, real.shape, [&](const Shape& shape) {
                             return StridesLike(real, shape);
                           }));
  return EmitCopy(real, codes);
}

absl::StatusOr<View> PlanBuilder::Decoded(const View& view) {
  if (!view.is_narrow() && view.type != DataType::kF16) return view;
  return Copied(view, DataType::kF32, [&](const Shape& shape) { return StridesLike(view, shape); });
}

absl::StatusOr<View> PlanBuilder::DecodedInput(size_t index) {
  if (!inputs_[index].is_narrow()) return inputs_[index];
  View& decoded = decoded_[node_->inputs[index]];
  if (decoded.type == DataType::kNone) {
    SPOTTER_ASSIGN_OR_RETURN(decoded, Decoded(inputs_[index]));
  }
  return decoded;
}

absl::Status PlanBuilder::DecodeInputs() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    SPOTTER_ASSIGN_OR_RETURN(inputs_[i], DecodedInput(i));
  }
  return absl::OkStatus();
}

absl::Status PlanBuilder::SetOutput(absl::StatusOr<View> view, size_t index) {
  SPOTTER_RETURN_IF_ERROR(view.status());
  SPOTTER_RETURN_IF_ERROR(CheckShape(view->shape));
  Bind(node_->outputs[index], *std::move(view));
  return absl::OkStatus();
}

absl::StatusOr<View> PlanBuilder::Result(ValueId value) {
  const View& view = Find(value);
  return view.is_narrow() || view.type == DataType::kF16
             ? Copied(view, DataType::kF32, DenseStrides)
             : RowMajor(view);
}

absl::StatusOr<Plan> PlanBuilder::Finish(std::vector<View> results, std::vector<TensorDesc> outputs,
                                         Plan::Tail tail) && {
  Plan plan(std::move(steps_), std::move(blocks_), std::move(results), std::move(outputs),
            std::move(tail));
  SPOTTER_RETURN_IF_ERROR(CheckBytes("the network's tensors", plan.arena_bytes(), limits_.bytes));
  return plan;
}

absl::StatusOr<std::shared_ptr<const HostTensor>> PlanBuilder::Evaluate(const View& view) {
  if (!view.is_constant()) return NeedsValues();
  const auto& owner = view.storage.owner;
  if (owner != nullptr && owner->type() == view.type && owner->shape() == view.shape &&
      view.IsRowMajor() && !view.is_narrow()) {
    return owner;
  }
  SPOTTER_ASSIGN_OR_RETURN(
      const View copy, Copied(view, view.is_narrow() ? DataType::kF32 : view.type, DenseStrides));
  return copy.storage.owner;
}

absl::StatusOr<std::optional<Shape>> PlanBuilder::Integers(size_t input,
                                                           const std::optional<Shape>& attribute) {
  if (!HasInput(input)) return attribute;
  const DataType type = Input(input).type;
  if (type != DataType::kS64 && type != DataType::kS32)
    return Invalid("input ", input, " is ", ToString(type), ", but must hold integers");
  SPOTTER_ASSIGN_OR_RETURN(const auto tensor, Evaluate(Input(input)));
  return tensor->Integers();
}

absl::StatusOr<View> PlanBuilder::Allocate(DataType type, const Shape& shape,
                                           StridesFor strides_for, bool constant) {
  SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
  const int64_t bytes = ElementCount(shape) * SizeOf(type);
  View view = {type, shape, strides_for(shape)};
  if (constant) {
    SPOTTER_RETURN_IF_ERROR(
        CheckBytes("the computed constants", constant_bytes_ += bytes, limits_.bytes));
    view.storage = ConstantView(std::make_shared<HostTensor>(type, shape)).storage;
  } else {
    SPOTTER_RETURN_IF_ERROR(CheckBytes("a tensor", bytes, limits_.bytes));
    view.storage = {Storage::Kind::kArena, static_cast<int>(blocks_.size())};
    blocks_.push_back({.bytes = bytes});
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
  const Value& stored = graph_.values[value];
  SPOTTER_ASSIGN_OR_RETURN(
      view, Allocate(stored.narrow_type().value_or(DataType::kF32), shape, ChannelsLast, false));
  view.quantization = stored.quantization.value_or(Quantization());
  return view;
}

absl::StatusOr<View> PlanBuilder::NewOutput(DataType type, const Shape& shape,
                                            StridesFor strides_for) {
  const ValueId value = node_->outputs[0];
  if (!graph_.values[value].narrow_type()) return NewStoredOutput(type, shape, strides_for);
  SPOTTER_ASSIGN_OR_RETURN(views_[value], NewTemporary(type, shape, strides_for));
  return views_[value];
}

absl::StatusOr<View> PlanBuilder::NewStoredOutput(DataType type, const Shape& shape,
                                                  StridesFor strides_for) {
  const ValueId value = node_->outputs[0];
  if (views_[value].type != DataType::kNone || slots_.contains(value))
    return AllocateValue(value, shape);
  const Value& stored = graph_.values[value];
  if (type == DataType::kF32) type = stored.narrow_type().value_or(type);
  SPOTTER_ASSIGN_OR_RETURN(views_[value], NewTemporary(type, shape, strides_for));
  if (type == DataType::kQAsymm8) views_[value].quantization = *stored.quantization;
  return views_[value];
}

bool PlanBuilder::StoresOutputLike(const View& view) const {
  return IsStoredAs(view, graph_.values[node_->outputs[0]]);
}

void PlanBuilder::OfferSlot(size_t input, const View& whole, int64_t first_channel) {
  const ValueId value = node_->inputs[input];
  const View& part = Input(input);
  if (IsStoredAs(part, graph_.values[value]) && IsStoredAs(whole, graph_.values[value]) &&
      whole.AsNhwc() && part.AsNhwc() && !part.is_constant()) {
    // Each level of concatenations within each other is a level of recursion in AllocateValue.
    if (nesting_[value] >= kMaxNesting) return;
    int& depth = nesting_[node_->outputs[0]];
    depth = std::max(depth, nesting_[value] + 1);
    slots_.try_emplace(value, Slot{node_->outputs[0], whole.shape, first_channel});
  }
}

absl::Status PlanBuilder::Spend(int64_t operations) {
  return CheckLimit("the network", work_ += operations, limits_.work, "operations");
}

absl::Status PlanBuilder::Emit(std::vector<View> inputs, const View& output, Step::Function run,
                               const Work& work, std::optional<KernelDesc> kernel) {
  if (output.size() == 0) return absl::OkStatus();
  SPOTTER_RETURN_IF_ERROR(Spend(work.macs + work.other + output.size()));
  SPOTTER_RETURN_IF_ERROR(CheckLimit("the network", ++calls_, kMaxSteps, "steps"));
  if (!output.is_constant()) {
    steps_.push_back({std::move(inputs), output, std::move(run), work,
                      node_ != nullptr ? node_->name : "outputs",
                      node_ != nullptr ? node_->op : "Identity"});
    if (kernel && graph_.for_device)
      steps_.back().kernel = std::make_shared<KernelDesc>(*std::move(kernel));
    return absl::OkStatus();
  }
  Step::Inputs addresses = {};
  std::ranges::transform(inputs, addresses.begin(), &View::data);
  // The constant was allocated for this step to fill.
  return run(context_, addresses, const_cast<void*>(output.data()));
}

absl::Status PlanBuilder::EmitElementwise(ElementwiseOp op, const View& a, const View& b,
                                          const View& output, const Activation& activation) {
  for (const View* operand : {&a, &b}) {
    if (BroadcastShape(operand->shape, output.shape).value_or(Shape{-1}) != output.shape) {
      return Invalid("shape ", ToString(operand->shape), " does not broadcast to ",
                     ToString(output.shape));
    }
  }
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
      },
      {}, KernelDesc{desc});
}

absl::Status PlanBuilder::EmitCopy(const View& from, const View& to, const Activation& activation) {
  return EmitElementwise(ElementwiseOp::kCopy, from, from, to, activation);
}

absl::StatusOr<View> PlanBuilder::Copied(const View& view, DataType type, StridesFor strides_for) {
  SPOTTER_ASSIGN_OR_RETURN(View copy, Allocate(type, view.shape, strides_for, view.is_constant()));
  if (type == view.type) copy.quantization = view.quantization;
  SPOTTER_RETURN_IF_ERROR(EmitCopy(view, copy));
  return copy;
}

absl::StatusOr<View> PlanBuilder::Arranged(const View& view, StridesFor strides_for) {
  View same = view;
  same.strides = strides_for(view.shape);
  return view.LiesLike(same.strides) ? same : Copied(view, view.type, strides_for);
}

absl::StatusOr<View> PlanBuilder::Nhwc(const View& view) {
  if (view.rank() != 4 || view.size() == 0) {
    return Unsupported("the input is ", ToString(view.shape),
                       ", but must be [N,C,H,W] and not empty");
  }
  return view.AsNhwc() ? view : Copied(view, view.type, ChannelsLast);
}

absl::StatusOr<View> PlanBuilder::Reshaped(const View& view, const Shape& shape) {
  SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
  if (ElementCount(shape) != view.size())
    return Invalid("cannot reshape ", ToString(view.shape), " to ", ToString(shape));
  if (std::optional<View> same = view.Reshaped(shape)) return *std::move(same);
  SPOTTER_ASSIGN_OR_RETURN(const View dense, RowMajor(view));
  return *dense.Reshaped(shape);
}

}  // namespace spotter
