#pragma once

#include "engine/runtime/plan_builder.h"
#include "kernels/lines.h"

namespace spotter {

// A gapless view, seen as [outer, length, inner] with some chosen axes in the middle.
struct LineView {
  // Gapless strides in the same layout, for a shape of the same rank.
  Shape StridesFor(const Shape& shape) const { return StridesInOrder(shape, order); }

  View view;
  Shape order;  // Of the axes in memory.
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// Formulas on views, for operators that are made of others. Each result is a new temporary in its
// operands' layout, or a constant if they are. An error passes through, so calls can be nested.
class Calculator {
 public:
  using Result = absl::StatusOr<View>;

  explicit Calculator(PlanBuilder& builder) : builder_(builder) {}

  Result operator()(ElementwiseOp op, const Result& a, const Result& b,
                    const Activation& activation = {}) const;
  Result operator()(ElementwiseOp op, const Result& a, double b,
                    const Activation& activation = {}) const;
  Result operator()(ElementwiseOp op, const Result& a) const { return (*this)(op, a, a); }
  // As the node's output, so that it may be made in a slot or as codes.
  absl::Status Output(ElementwiseOp op, const Result& a, const Result& b,
                      const Activation& activation = {}) const;

  Result Cast(const Result& a, DataType type) const;
  Result Reshape(const Result& a, const Shape& shape) const;
  // The axes stay, with an extent of 1, unless it is a softmax.
  Result Along(LineOp op, const Result& a, const Shape& axes) const;
  // It copies only if the view does not lie that way already.
  absl::StatusOr<LineView> Lines(const View& view, const Shape& axes, bool innermost) const;

 private:
  Result Compute(ElementwiseOp op, const Result& a, const Result& b, const Activation& activation,
                 bool is_output) const;

  PlanBuilder& builder_;
};

}  // namespace spotter
