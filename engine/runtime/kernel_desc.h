#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "engine/graph/host_tensor.h"
#include "kernels/blend.h"
#include "kernels/convolution.h"
#include "kernels/elementwise.h"
#include "kernels/instance_norm.h"
#include "kernels/lines.h"
#include "kernels/matrix_product.h"
#include "kernels/pooling.h"
#include "kernels/upsample.h"

namespace spotter {

// A layer's weights as they came.
struct PlainFilter {
  const void* bias_data() const { return bias ? bias->data() : nullptr; }

  HostTensor weights;
  std::optional<HostTensor> bias;
};

struct LayerDesc {
  // With the layout that the plain weights have.
  ConvolutionDesc ForPacking() const {
    ConvolutionDesc desc = convolution;
    desc.weights.layout = Layout::kNchw;
    return desc;
  }

  ConvolutionDesc convolution;
  std::shared_ptr<const PlainFilter> filter;
};

// What a step computes, in terms that another back end can take up. The step's inputs are the
// kernel's, in their order.
struct KernelDesc {
  std::variant<LayerDesc, BlendDesc, ElementwiseDesc, InstanceNormDesc, LinesDesc,
               MatrixProductDesc, PoolingDesc, UpsampleDesc>
      of;
};

}  // namespace spotter
