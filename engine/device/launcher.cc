#include "engine/device/launcher.h"

#include "engine/device/placement.h"
#include "kernels/opencl/blend.h"
#include "kernels/opencl/convolution.h"
#include "kernels/opencl/elementwise.h"
#include "kernels/opencl/instance_norm.h"
#include "kernels/opencl/lines.h"
#include "kernels/opencl/matrix_product.h"
#include "kernels/opencl/pooling.h"
#include "kernels/opencl/upsample.h"

namespace spotter::device {
namespace {

using Inputs = Launcher::Inputs;
using Launch = Launcher::Launch;
using opencl::Buffer;

template <typename Kernel>
absl::StatusOr<Launch> Unary(absl::StatusOr<Kernel> made) {
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, std::move(made));
  return [kernel](const Inputs& in, const Buffer& out) { return kernel.Run(in[0], out); };
}

template <typename Kernel>
absl::StatusOr<Launch> Binary(absl::StatusOr<Kernel> made) {
  SPOTTER_ASSIGN_OR_RETURN(Kernel kernel, std::move(made));
  return [kernel](const Inputs& in, const Buffer& out) { return kernel.Run(in[0], in[1], out); };
}

}  // namespace

absl::StatusOr<Launch> Launcher::For(const KernelDesc& kernel) {
  return std::visit([this](const auto& desc) { return For(desc); }, WithHalves(kernel).of);
}

void Launcher::DropUnused() {
  std::erase_if(filters_, [](const auto& entry) { return entry.first.expired(); });
}

absl::StatusOr<Launch> Launcher::For(const LayerDesc& layer) {
  if (!filters_.contains(layer.filter)) {
    SPOTTER_ASSIGN_OR_RETURN(
        opencl::Filter filter,
        opencl::Filter::Upload(device_, layer.ForPacking(), layer.filter->weights.data(),
                               layer.filter->bias_data()));
    filters_.emplace(layer.filter, std::move(filter));
  }
  SPOTTER_ASSIGN_OR_RETURN(
      const auto kernel, opencl::Convolution::Tuned(layer.convolution, filters_.at(layer.filter)));
  return [kernel](const Inputs& in, const Buffer& out) { return kernel.Run(in[0], out, in[1]); };
}

absl::StatusOr<Launch> Launcher::For(const BlendDesc& desc) {
  return Unary(opencl::Blend::Create(device_, desc));
}

absl::StatusOr<Launch> Launcher::For(const ElementwiseDesc& desc) {
  return Binary(opencl::Elementwise::Create(device_, desc));
}

absl::StatusOr<Launch> Launcher::For(const InstanceNormDesc& desc) {
  SPOTTER_ASSIGN_OR_RETURN(const auto kernel, opencl::InstanceNorm::Create(device_, desc));
  return [kernel](const Inputs& in, const Buffer& out) {
    return kernel.Run(in[0], out, in[1], in[2]);
  };
}

absl::StatusOr<Launch> Launcher::For(const LinesDesc& desc) {
  return Unary(opencl::Lines::Create(device_, desc));
}

absl::StatusOr<Launch> Launcher::For(const MatrixProductDesc& desc) {
  return Binary(opencl::MatrixProduct::Create(device_, desc));
}

absl::StatusOr<Launch> Launcher::For(const PoolingDesc& desc) {
  return Unary(opencl::Pooling::Create(device_, desc));
}

absl::StatusOr<Launch> Launcher::For(const UpsampleDesc& desc) {
  return Unary(opencl::Upsample::Create(device_, desc));
}

}  // namespace spotter::device
