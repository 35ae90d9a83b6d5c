#pragma once

#include <absl/status/status.h>

namespace onnx {
class GraphProto;
}

namespace spotter::quantize {

// Turns all fp16 inside a graph into f32, which is what QuantizeLinear takes before opset 19. The
// graph's inputs and outputs keep their types, so its callers need not change.
absl::Status WidenHalves(onnx::GraphProto& graph);

}  // namespace spotter::quantize
