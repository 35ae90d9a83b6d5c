#pragma once

// One function per operator, or per group that differs only in name. operators.cc lists them.

#include "engine/graph/node_reader.h"
#include "engine/runtime/plan_builder.h"

namespace spotter::operators {

using Factory = absl::StatusOr<Operator>(NodeReader& reader, cpu::Isa isa);

Factory Activate, Arithmetic, Cast;                                          // elementwise.cc
Factory Concat, Gather, Slice, Split;                                        // indexing.cc
Factory Conv;                                                                // conv.cc
Factory Flatten, Identity, Reshape, ShapeOf, Squeeze, Transpose, Unsqueeze;  // shapes.cc
Factory InstanceNormalization;                                               // normalization.cc
Factory Pool;                                                                // pool.cc
Factory Resize;                                                              // resize.cc

// A step for a kernel whose Run takes one float input and one float output.
template <typename Kernel>
absl::Status EmitUnary(PlanBuilder& builder, absl::StatusOr<Kernel> kernel, const View& input,
                       const View& output) {
  SPOTTER_RETURN_IF_ERROR(kernel.status());
  return builder.Emit(
      {input}, output,
      [kernel = *std::move(kernel)](cpu::Context& context, const Step::Inputs& in, void* out) {
        return kernel.Run(context, static_cast<const float*>(in[0]), static_cast<float*>(out));
      });
}

}  // namespace spotter::operators
