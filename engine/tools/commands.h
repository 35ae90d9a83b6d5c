#pragma once

// The commands of spotter-model. Results go to standard output.

#include <filesystem>
#include <vector>

#include "engine/detect/detector.h"
#include "engine/quantize/quantize.h"

namespace spotter::tools {

struct InspectOptions {
  bool json = false;
};

struct RunOptions {
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output_dir;
  bool on_device = false;
};

struct BenchOptions {
  Shape input_shape;  // Empty takes the model's full size.
  Shape frame;  // Width and height. If given, such a frame is timed from its pixels to its boxes.
  bool on_device = false;
  double seconds = 3;
  bool profile = false;
  bool json = false;
};

struct QuantizeOptions {
  quantize::Options method;
  std::filesystem::path output;  // Empty takes <name>_int8.onnx in the current folder.
  bool json = false;
};

// Prints all that can be learned of the model, and then fails if the server would refuse it.
absl::Status Inspect(const DetectorOptions& model, const InspectOptions& options);

// Writes output_0.pb and so on.
absl::Status RunNetwork(const DetectorOptions& model, const RunOptions& options,
                        cpu::ThreadPool& pool);

// Prints the time of the whole graph, from row-major inputs to row-major outputs. On a device
// that includes their upload and read-back.
absl::Status Bench(const DetectorOptions& model, const BenchOptions& options,
                   cpu::ThreadPool& pool);

absl::Status Quantize(const DetectorOptions& model, const QuantizeOptions& options,
                      cpu::ThreadPool& pool);

}  // namespace spotter::tools
