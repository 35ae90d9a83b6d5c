#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/runtime/plan.h"
#include "kernels/cpu/isa.h"

namespace spotter {

class PlanBuilder;

// One node, ready for any input shape: it works out its outputs' shapes and adds its steps.
using Operator = std::function<absl::Status(PlanBuilder& builder)>;

// Turns nodes into steps, one after the other. A step whose inputs are all constant runs at once
// and leaves no trace, so the same operators fold weights at load and shape arithmetic in a plan.
class PlanBuilder {
 public:
  // Lets a value be made in place as a range of the channels of a concatenation.
  struct Slot {
    ValueId whole;
    Shape whole_shape;
    int64_t first_channel;
  };
  using Slots = std::map<ValueId, Slot>;

  // The slots of an earlier pass over the same graph and shapes are honoured.
  PlanBuilder(const Graph& graph, cpu::Isa isa, Slots slots = {});

  void Bind(ValueId value, View view) { views_[value] = std::move(view); }
  absl::Status Lower(const Node& node, const Operator& op);
  const View& Find(ValueId value);
  const Slots& slots() const { return slots_; }
  absl::StatusOr<Plan> Finish() &&;

  // The rest is for the operator that is being lowered.

  cpu::Isa isa() const { return isa_; }
  const Node& node() const { return *node_; }
  bool HasInput(size_t index) const { return node_->input(index) != kNoValue; }
  const View& Input(size_t index) { return Find(node_->inputs[index]); }
  void SetOutput(View view, size_t index = 0) { Bind(node_->outputs[index], std::move(view)); }

  // The values of a view that is known now, such as a shape or an axis list.
  absl::StatusOr<std::shared_ptr<const HostTensor>> Evaluate(const View& view);
  // An operator's list of integers, which newer opsets give as an input and older ones as an
  // attribute.
  absl::StatusOr<std::optional<Shape>> Integers(size_t input,
                                                const std::optional<Shape>& attribute = {});

  // Memory, with gapless strides that `strides_for` gives for the shape once that is known to be
  // sane.
  using StridesFor = absl::FunctionRef<Shape(const Shape&)>;
  absl::StatusOr<View> NewTemporary(DataType type, const Shape& shape, StridesFor strides_for);
  // Likewise, as the node's output. If that has a slot, it is NHWC with gaps.
  absl::StatusOr<View> NewOutput(DataType type, const Shape& shape, StridesFor strides_for);
  void OfferSlot(size_t input, const View& whole, int64_t first_channel);

  absl::Status Emit(std::vector<View> inputs, const View& output, Step::Function run);
  // output = activation(a op b), with broadcasting.
  absl::Status EmitElementwise(ElementwiseOp op, const View& a, const View& b, const View& output,
                               const Activation& activation = {});
  absl::Status EmitCopy(const View& from, const View& to, const Activation& activation = {});

  // The view itself if it already lies that way, or else a copy.
  absl::StatusOr<View> RowMajor(const View& view);
  // It must be an F32 picture.
  absl::StatusOr<View> Nhwc(const View& view);

 private:
  absl::StatusOr<View> Allocate(DataType type, const Shape& shape, StridesFor strides_for,
                                bool constant);
  absl::StatusOr<View> AllocateValue(ValueId value, const Shape& shape);
  absl::StatusOr<View> Rearranged(const View& view, StridesFor strides_for);

  const Graph& graph_;
  cpu::Isa isa_;
  Slots slots_;
  std::vector<View> views_;
  std::vector<Step> steps_;
  std::vector<ArenaBlock> blocks_;
  int64_t constant_bytes_ = 0;

  const Node* node_ = nullptr;
  bool folding_ = false;  // All of the node's inputs are constant.
};

}  // namespace spotter
