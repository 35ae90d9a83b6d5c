#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "engine/quantize/float_model.h"
#include "kernels/cpu/context.h"

namespace spotter::quantize {

// By tensor. It serves any choice among the model's layers.
struct Calibration {
  std::map<std::string, Quantization> codes;
  std::map<std::string, std::vector<float>> channel_means;  // Of the layers' inputs.
};

// The network inputs of pictures 0 to count - 1, made when they are asked for. They are trimmed as
// in the server: a network may answer wide padding with values that no picture gives.
struct Samples {
  size_t count;
  std::span<const HostTensor> largest;  // Only its shapes matter.
  absl::FunctionRef<absl::StatusOr<std::vector<HostTensor>>(size_t index)> inputs;
  size_t rows_axis = 2;
};

// Runs the float model on the samples. If the layers' inputs together take more than `most_bytes`,
// they are watched some at a time.
absl::StatusOr<Calibration> Calibrate(const FloatModel& model, const Samples& samples, cpu::Isa isa,
                                      cpu::Context& context, int64_t most_bytes = 256 << 20);

}  // namespace spotter::quantize
