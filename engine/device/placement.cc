#include "engine/device/placement.h"

#include <algorithm>

#include "kernels/opencl/convolution.h"
#include "kernels/opencl/elementwise.h"
#include "kernels/opencl/lines.h"
#include "kernels/opencl/matrix_product.h"
#include "kernels/opencl/pooling.h"

namespace spotter::device {
namespace {

// The CPU does this many operations in about the time that one copy to the device takes.
constexpr int64_t kSmallWork = 1 << 16;

struct KernelExists {
  bool operator()(const LayerDesc& layer) const {
    return opencl::Convolution::Check(layer.convolution).ok();
  }
  bool operator()(const BlendDesc& /*desc*/) const { return true; }
  bool operator()(const ElementwiseDesc& desc) const {
    return opencl::Elementwise::Check(desc).ok();
  }
  bool operator()(const InstanceNormDesc& desc) const { return desc.group_size == 1; }
  bool operator()(const LinesDesc& desc) const { return opencl::Lines::Check(desc).ok(); }
  bool operator()(const MatrixProductDesc& desc) const {
    return opencl::MatrixProduct::Check(desc).ok();
  }
  bool operator()(const PoolingDesc& desc) const { return opencl::Pooling::Check(desc).ok(); }
  bool operator()(const UpsampleDesc& /*desc*/) const { return true; }
};

void Halve(std::initializer_list<DataType*> types) {
  for (DataType* type : types) {
    if (*type == DataType::kBF16) *type = DataType::kF16;
  }
}

}  // namespace

KernelDesc WithHalves(KernelDesc kernel) {
  if (auto* layer = std::get_if<LayerDesc>(&kernel.of)) {
    ConvolutionDesc& desc = layer->convolution;
    Halve({&desc.input.type, &desc.output.type, &desc.residual.type});
  }
  if (auto* desc = std::get_if<ElementwiseDesc>(&kernel.of))
    Halve({&desc->a.type, &desc->b.type, &desc->output.type});
  if (auto* desc = std::get_if<PoolingDesc>(&kernel.of))
    Halve({&desc->input.type, &desc->output.type});
  return kernel;
}

std::vector<bool> PlaceSteps(const Plan& plan) {
  std::vector<bool> made_on_host(plan.blocks().size());
  const auto is_from_host = [&](const View& view) {
    return view.is_constant() ||
           (view.storage.kind == Storage::Kind::kArena && made_on_host[view.storage.index]);
  };
  std::vector<bool> on_device;
  for (const Step& step : plan.steps()) {
    const bool exists = step.kernel && std::visit(KernelExists(), WithHalves(*step.kernel).of);
    // Such a step follows the CPU's, as the arithmetic after a TopK does.
    const bool is_minor = step.work.macs == 0 &&
                          step.work.other + step.output.size() < kSmallWork &&
                          std::ranges::all_of(step.inputs, is_from_host) &&
                          !std::ranges::all_of(step.inputs, &View::is_constant);
    on_device.push_back(exists && !is_minor);
    made_on_host[step.output.storage.index] = !on_device.back();
  }
  return on_device;
}

}  // namespace spotter::device
