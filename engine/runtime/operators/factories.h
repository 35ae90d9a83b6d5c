#pragma once

// One function per operator, or per group that differs only in name. operators.cc lists them.

#include "engine/graph/node_reader.h"
#include "engine/runtime/calculator.h"
#include "engine/runtime/plan_builder.h"

namespace spotter::operators {

using Factory = absl::StatusOr<Operator>(NodeReader& reader, cpu::Isa isa);

// conv.cc
Factory Conv, ConvInteger;
// conv_transpose.cc
Factory ConvTranspose;
// einsum.cc
Factory Einsum;
// elementwise.cc
Factory Activate, Arithmetic, Cast, Clip, Combine, Compare, Dropout, Elu, Function, Gelu, IsInf,
    IsNaN, Mod, Neg, Not, Pow, Reciprocal, Swish, Where, Xor;
// gather.cc
Factory Gather, GatherElements, GatherND, ScatterElements, ScatterND;
// grid_sample.cc
Factory GridSample;
// matmul.cc
Factory MatMul, MatMulInteger, TransposeMatrices;
// normalization.cc
Factory BatchNormalization, GroupNormalization, InstanceNormalization, LayerNormalization,
    StandardizeGroups;
// pool.cc
Factory GlobalPool, Pool;
// quantization.cc
Factory DequantizeLinear, DynamicQuantizeLinear, QuantizeLinear;
// reduce.cc
Factory CumSum, Reduce, Softmax;
// resize.cc
Factory Resize;
// select.cc
Factory ArgExtreme, NonMaxSuppression, NonZero, TopK;
// shapes.cc
Factory ConstantOfShape, Expand, Flatten, Identity, MoveBlocks, Range, Reshape, ShapeOf,
    SizeOfTensor, Squeeze, Transpose, Unsqueeze;
// slices.cc
Factory Concat, Pad, Slice, Split, Tile;

// What Reshape makes of its second input.
absl::StatusOr<Shape> ResolveReshape(Shape shape, const Shape& input, bool zero_copies);

// ONNX's MatMul.
absl::StatusOr<View> MultiplyFloats(PlanBuilder& builder, const View& a, const View& b);

// ONNX's GatherElements.
absl::StatusOr<View> GatherAlong(PlanBuilder& builder, const View& data, const View& indices,
                                 int64_t axis);

// The one value of an input, or `fallback` if that is left out.
absl::StatusOr<double> ReadScalar(PlanBuilder& builder, size_t input, double fallback = 0);

// A step for a kernel whose Run takes one float input and one float output.
template <typename Kernel, typename Desc>
absl::Status EmitUnary(PlanBuilder& builder, const Desc& desc, const View& input,
                       const View& output, const Work& work = {}) {
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, Kernel::Create(desc, builder.isa()));
  return builder.Emit(
      {input}, output,
      [kernel = std::move(kernel)](cpu::Context& context, const Step::Inputs& in, void* out) {
        return kernel.Run(context, static_cast<const float*>(in[0]), static_cast<float*>(out));
      },
      work, KernelDesc{desc});
}

// Steps `index` to the next position within `shape`, in row-major order. False after the last.
inline bool Advance(Shape& index, const Shape& shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

inline int64_t OffsetAt(const Shape& index, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

}  // namespace spotter::operators
