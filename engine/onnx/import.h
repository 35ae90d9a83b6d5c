#pragma once

#include <filesystem>

#include <absl/functional/function_ref.h>

#include "engine/graph/graph.h"

namespace spotter {

// Checks a node of which only the name, the operator and the numbers of inputs and outputs are
// known yet.
using NodeCheck = absl::FunctionRef<absl::Status(const Node& node)>;

// Reads the bytes of an ONNX file. Every node goes through `check` before any tensor is read, so
// that a model of an unsupported kind is refused for its operator, not for its weights' type.
// External weights are looked for beside `path`. F16 constants become F32.
absl::StatusOr<Graph> ImportOnnx(absl::string_view bytes, NodeCheck check,
                                 const std::filesystem::path& path = {});

}  // namespace spotter
