#pragma once

#include "kernels/convolution.h"
#include "kernels/opencl/buffer.h"

namespace spotter::opencl {

// A convolution's weights and bias on a device. It serves inputs of any size. Copies share memory.
class Filter {
 public:
  // Reads the description's weights, bias and groups, and keeps neither pointer. The weights become
  // F16 if that loses nothing, or if the description may_round_operands.
  static absl::StatusOr<Filter> Upload(const Device& device, const ConvolutionDesc& desc,
                                       const void* weights, const void* bias);

  bool Fits(const ConvolutionDesc& desc) const;

 private:
  friend class Convolution;
  Filter(Device device, const ConvolutionDesc& desc);

  Device device_;
  Shape shape_;
  int64_t groups_;
  DataType bias_type_;
  bool is_half_;
  // Four neighbouring filters always read the same channels.
  bool shares_input_;
  // [tap][channel][filter]. Zeros pad the filters to fours, and with shares_input_ the channels.
  Buffer weights_;
  // For each four filters, the scales of their sums and then their biases.
  Buffer factors_;
};

}  // namespace spotter::opencl
