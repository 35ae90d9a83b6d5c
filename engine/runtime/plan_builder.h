#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/runtime/kernel_desc.h"
#include "engine/runtime/plan.h"
#include "kernels/cpu/isa.h"

namespace spotter {

class PlanBuilder;

// One node, ready for any input shape: it works out its outputs' shapes and adds its steps.
using Operator = std::function<absl::Status(PlanBuilder& builder)>;

// The most that a plan may take. A model that needs more is refused before anything is spent.
struct PlanLimits {
  int64_t bytes = int64_t{2} << 30;  // For the arena, and again for computed constants.
  int64_t work = int64_t{1} << 42;   // Operations, such as a multiply-add.
};

// What an operator returns if its shapes depend on values that the plan has yet to compute.
absl::Status NeedsValues();

// Turns nodes into steps, one after the other. A step whose inputs are all constant runs at once
// and leaves no trace. So the same operators fold weights at load, fold shape arithmetic in a plan,
// and run the nodes that need their inputs' values.
class PlanBuilder {
 public:
  // Lets a value be made in place as a range of the channels of a concatenation.
  struct Slot {
    ValueId whole;
    Shape whole_shape;
    int64_t first_channel;
  };
  using Slots = std::map<ValueId, Slot>;
  using StridesFor = absl::FunctionRef<Shape(const Shape&)>;

  // `context` runs what is constant. The slots of an earlier pass over the same graph and shapes
  // are honoured.
  PlanBuilder(const Graph& graph, cpu::Isa isa, const PlanLimits& limits, cpu::Context& context,
              Slots slots = {});

  void Bind(ValueId value, View view) { views_[value] = std::move(view); }
  absl::Status Lower(const Node& node, const Operator& op);
  const View& Find(ValueId value);
  // Row-major, with F16 and narrow types turned into F32.
  absl::StatusOr<View> Result(ValueId value);
  const Slots& slots() const { return slots_; }
  absl::StatusOr<Plan> Finish(std::vector<View> results, std::vector<TensorDesc> outputs,
                              Plan::Tail tail) &&;

  // The rest is for the operator that is being lowered.

  cpu::Isa isa() const { return isa_; }
  const Node& node() const { return *node_; }
  // All of the node's inputs are constant.
  bool folding() const { return folding_; }
  bool HasInput(size_t index) const { return node_->input(index) != kNoValue; }
  // Never F16. It may be narrow, until DecodeInputs.
  const View& Input(size_t index) const { return inputs_[index]; }
  absl::Status DecodeInputs();
  absl::StatusOr<View> DecodedInput(size_t index);
  bool HasOutput(size_t index) const { return index < node_->outputs.size(); }
  absl::Status SetOutput(absl::StatusOr<View> view, size_t index = 0);

  // The values of a view, such as a shape or an axis list, or else NeedsValues.
  absl::StatusOr<std::shared_ptr<const HostTensor>> Evaluate(const View& view);
  // An operator's list of integers, which newer opsets give as an input and older ones as an
  // attribute.
  absl::StatusOr<std::optional<Shape>> Integers(size_t input,
                                                const std::optional<Shape>& attribute = {});

  // Memory, with gapless strides that `strides_for` gives for the shape once that is known to be
  // sane. Only constant inputs may go into a constant.
  absl::StatusOr<View> Allocate(DataType type, const Shape& shape, StridesFor strides_for,
                                bool constant);
  absl::StatusOr<View> NewTemporary(DataType type, const Shape& shape,
                                    StridesFor strides_for = DenseStrides);
  // Likewise, as the node's output. If that has a slot, it is NHWC with gaps.
  absl::StatusOr<View> NewOutput(DataType type, const Shape& shape, StridesFor strides_for);
  // Likewise, but in the narrow type that the value may have. Other operators' results are encoded
  // for them.
  absl::StatusOr<View> NewStoredOutput(DataType type, const Shape& shape, StridesFor strides_for);
  bool StoresOutputLike(const View& view) const;
  void OfferSlot(size_t input, const View& whole, int64_t first_channel);

  // Counts operations against the limit. Emit does so for a step.
  absl::Status Spend(int64_t operations);
  // Does nothing for an empty output.
  absl::Status Emit(std::vector<View> inputs, const View& output, Step::Function run,
                    const Work& work = {}, std::optional<KernelDesc> kernel = {});
  // output = activation(a op b), with broadcasting.
  absl::Status EmitElementwise(ElementwiseOp op, const View& a, const View& b, const View& output,
                               const Activation& activation = {});
  absl::Status EmitCopy(const View& from, const View& to, const Activation& activation = {});

  // The view itself if it already lies that way, or else a copy.
  absl::StatusOr<View> Arranged(const View& view, StridesFor strides_for);
  absl::StatusOr<View> RowMajor(const View& view) { return Arranged(view, DenseStrides); }
  // It must be a picture. Its pixels may have gaps.
  absl::StatusOr<View> Nhwc(const View& view);
  absl::StatusOr<View> Reshaped(const View& view, const Shape& shape);

 private:
  absl::StatusOr<View> AllocateValue(ValueId value, const Shape& shape);
  absl::StatusOr<View> Copied(const View& view, DataType type, StridesFor strides_for);
  absl::StatusOr<View> Decoded(const View& view);
  absl::Status Run(const Operator& op);

  const Graph& graph_;
  cpu::Isa isa_;
  PlanLimits limits_;
  cpu::Context& context_;
  Slots slots_;
  std::map<ValueId, int> nesting_;  // Of slots within a value.
  std::vector<View> views_;
  std::map<ValueId, View> decoded_;
  std::vector<Step> steps_;
  std::vector<ArenaBlock> blocks_;
  int64_t constant_bytes_ = 0;
  int64_t work_ = 0;
  int64_t calls_ = 0;

  const Node* node_ = nullptr;
  std::vector<View> inputs_;
  bool folding_ = false;
};

}  // namespace spotter
