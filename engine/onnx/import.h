#pragma once

#include <absl/functional/function_ref.h>

#include "engine/graph/graph.h"

namespace spotter {

class ExternalData;

// Checks a node of which only the name, the operator and the numbers of inputs and outputs are
// known yet.
using NodeCheck = absl::FunctionRef<absl::Status(const Node& node)>;

// Reads the bytes of an ONNX file. Every node goes through `check` before any tensor is read, so
// that a model of an unsupported kind is refused for its operator, not for its weights' type.
// Weights in other files need `external`. F16 constants become F32.
absl::StatusOr<Graph> ImportOnnx(absl::string_view bytes, NodeCheck check,
                                 ExternalData* external = nullptr);

}  // namespace spotter
