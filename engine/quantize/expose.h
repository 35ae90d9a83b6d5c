#pragma once

#include <memory>
#include <span>
#include <string>

#include "engine/runtime/network.h"

namespace spotter::quantize {

// The network of an ONNX file, with the named inner tensors as its only outputs.
absl::StatusOr<std::unique_ptr<Network>> Expose(absl::string_view model,
                                                std::span<const std::string> tensors, cpu::Isa isa);

absl::StatusOr<std::shared_ptr<const Plan>> PlanLike(const Network& network,
                                                     std::span<const HostTensor> inputs);

}  // namespace spotter::quantize
