#pragma once

// The commands of spotter-model.

#include <filesystem>
#include <vector>

#include "engine/runtime/network.h"

namespace spotter::tools {

struct RunOptions {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output_dir;
};

struct BenchOptions {
  Shape input_shape;  // Empty takes the model's full size.
  double seconds = 3;
  bool json = false;
};

// Writes output_0.pb and so on.
absl::Status RunNetwork(const Network& network, cpu::Context& context, const RunOptions& options);

// Prints the time of the whole graph, from row-major inputs to row-major outputs.
absl::Status Bench(const Network& network, cpu::Context& context, const BenchOptions& options);

}  // namespace spotter::tools
