#pragma once

#include <string>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

namespace onnx {
class ModelProto;
}

namespace spotter::quantize {

// The first whose DequantizeLinear takes a scale per channel.
inline constexpr int64_t kPerChannelOpset = 13;

using RankOf = absl::FunctionRef<absl::StatusOr<int64_t>(const std::string& value)>;

// Rewrites a model of opsets 9 to 12 for kPerChannelOpset, with the same results. A newer one is
// left as it is. The model must be one that Spotter imports.
absl::Status RaiseOpset(onnx::ModelProto& model, RankOf rank_of);

}  // namespace spotter::quantize
