#include "kernels/opencl/matrix_product.h"

#include <algorithm>

#include "kernels/opencl/elementwise.h"
#include "kernels/opencl/operands.h"

namespace spotter::opencl {
namespace {

constexpr absl::string_view kMatrixProductSource =
#include "matrix_product.cl.inc"
    ;

constexpr size_t kMaxBatchAxes = 2;

Shape WithBatches(const MatrixProductDesc& desc, std::initializer_list<int64_t> matrix) {
  Shape shape = desc.batches;
  shape.insert(shape.end(), matrix);
  return shape;
}

Uint4 WithTwoBatchAxes(const Shape& strides) {
  Uint4 words{};
  std::ranges::copy(strides, words.begin() + kMaxBatchAxes + 1 - strides.size());
  return words;
}

}  // namespace

absl::Status MatrixProduct::Check(const MatrixProductDesc& desc) {
  if (desc.batches.size() > kMaxBatchAxes)
    return Unsupported("batches are ", ToString(desc.batches), ", past the limit of two axes");
  for (const Shape& strides : {desc.a_strides, desc.b_strides}) {
    if (strides.size() != desc.batches.size() + 1 || std::ranges::min(strides) < 0)
      return Invalid("strides ", ToString(strides), " do not fit ", ToString(desc.batches));
  }
  SPOTTER_RETURN_IF_ERROR(CheckTensor("a", {DataType::kF32, {desc.depth}}, {DataType::kF32}));
  return CheckTensor("output", {DataType::kF32, WithBatches(desc, {desc.rows, desc.columns})},
                     {DataType::kF32});
}

absl::StatusOr<MatrixProduct> MatrixProduct::Create(const Device& device,
                                                    const MatrixProductDesc& desc) {
  SPOTTER_RETURN_IF_ERROR(Check(desc));
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel,
                           Kernel::Build(device, kMatrixProductSource, "", "multiply_matrices"));
  const int64_t items = ElementCount(desc.batches) * desc.rows * CeilDiv(desc.columns, 4);
  kernel.PlanItems(
      items, {items, desc.batches.empty() ? 1 : desc.batches.back(), desc.rows, desc.columns,
              desc.depth, WithTwoBatchAxes(desc.a_strides), WithTwoBatchAxes(desc.b_strides)});
  return MatrixProduct(desc, std::move(kernel));
}

absl::Status MatrixProduct::Run(const Buffer& a, const Buffer& b, const Buffer& output) const {
  const auto matrices = [&](int64_t rows, const Shape& strides) {
    return TensorDesc{DataType::kF32,
                      {Reach(WithBatches(desc_, {rows}), strides).count + desc_.depth - 1}};
  };
  SPOTTER_RETURN_IF_ERROR(CheckOperands(
      kernel_.device(),
      {"output", output, {DataType::kF32, WithBatches(desc_, {desc_.rows, desc_.columns})}},
      {{"a", a, matrices(desc_.rows, desc_.a_strides)},
       {"b", b, matrices(desc_.columns, desc_.b_strides)}}));
  return Kernel::Enqueue({{kernel_, {a, b, output}}});
}

}  // namespace spotter::opencl
