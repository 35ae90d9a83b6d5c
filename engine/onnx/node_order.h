#pragma once

#include <vector>

#include <absl/status/statusor.h>

namespace onnx {
class GraphProto;
}

namespace spotter {

// The nodes' indices, each after those that it reads from, and otherwise in the file's order. ONNX
// asks for such an order, but graph editors do not keep it and other runtimes do not mind.
absl::StatusOr<std::vector<int>> NodeOrder(const onnx::GraphProto& graph);

}  // namespace spotter
