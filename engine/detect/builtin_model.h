#pragma once

#include <absl/strings/string_view.h>

namespace spotter {

// The bytes of models/builtin.onnx, which is linked into the program.
absl::string_view BuiltinModel();

}  // namespace spotter
