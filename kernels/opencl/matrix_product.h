#pragma once

#include <utility>

#include "kernels/matrix_product.h"
#include "kernels/opencl/kernel.h"

namespace spotter::opencl {

// For matrices that are both computed, as in attention. One that is constant makes a Convolution.
class MatrixProduct {
 public:
  static absl::Status Check(const MatrixProductDesc& desc);
  static absl::StatusOr<MatrixProduct> Create(const Device& device, const MatrixProductDesc& desc);

  // Queues the work.
  absl::Status Run(const Buffer& a, const Buffer& b, const Buffer& output) const;

 private:
  MatrixProduct(MatrixProductDesc desc, Kernel kernel)
      : desc_(std::move(desc)), kernel_(std::move(kernel)) {}

  MatrixProductDesc desc_;
  Kernel kernel_;
};

}  // namespace spotter::opencl
