#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include <onnx/onnx_pb.h>

#include "engine/quantize/layers.h"
#include "kernels/cpu/isa.h"

namespace spotter::quantize {

// A model that is ready to have QDQ nodes put in: one piece, in f32, of an opset that has them, and
// with a name for each node.
struct FloatModel {
  onnx::ModelProto proto;
  std::vector<Layer> layers;
  int64_t macs = 0;  // Of all its nodes.
};

// `inputs` are typical ones, which settle the shapes. Refuses a model that is quantized already.
absl::StatusOr<FloatModel> ReadFloatModel(const std::filesystem::path& path,
                                          std::span<const HostTensor> inputs, cpu::Isa isa);

}  // namespace spotter::quantize
