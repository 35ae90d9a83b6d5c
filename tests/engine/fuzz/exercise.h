#pragma once

#include <algorithm>

#include "engine/onnx/import.h"
#include "engine/runtime/network.h"
#include "engine/runtime/operators.h"

namespace spotter::test {

// Loads any bytes as a model and runs it once, within limits that keep that quick.
inline absl::Status LoadAndRun(absl::string_view bytes) {
  constexpr PlanLimits kSmall = {.bytes = 8 << 20, .work = 1 << 22};
  constexpr int64_t kMaxInputElements = 1 << 16;
  SPOTTER_ASSIGN_OR_RETURN(Graph graph, ImportOnnx(bytes, CheckOperator));
  std::vector<HostTensor> inputs;
  int64_t elements = 0;
  for (const GraphInput& declared : graph.inputs) {
    Shape shape = declared.shape;
    std::ranges::replace(shape, kFreeExtent, 4);
    SPOTTER_RETURN_IF_ERROR(CheckShape(shape));
    if ((elements += ElementCount(shape)) > kMaxInputElements)
      return Invalid("the inputs are large");
    HostTensor values(DataType::kF32, shape);
    for (int64_t i = 0; i < values.size(); ++i) values.data<float>()[i] = static_cast<float>(i % 3);
    inputs.push_back(values.As(declared.type));
  }
  SPOTTER_ASSIGN_OR_RETURN(
      const auto network,
      Network::Compile(std::move(graph), cpu::BestIsa(),
                       bytes.size() % 2 == 0 ? Precision::kExact : Precision::kFast, kSmall));
  cpu::Context context;
  return network->Run(inputs, context).status();
}

}  // namespace spotter::test
