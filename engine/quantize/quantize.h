#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "engine/detect/detector.h"
#include "engine/quantize/agreement.h"

namespace spotter::quantize {

struct Options {
  // A folder of pictures like those that the model will see. Other files in it are skipped.
  std::filesystem::path images;
  size_t max_images = 100;
  // From 0 to 1: see Agreement.
  double min_agreement = 0.95;
  // Told of each stage and trial.
  std::function<void(const std::string& line)> log = [](const std::string&) {};
};

struct Quantized {
  std::string file;  // ONNX, in the QDQ form.
  int64_t int8_layers = 0;
  double int8_share = 0;               // Of the model's multiply-adds.
  std::vector<std::string> sensitive;  // The layers left in float for accuracy, the worst first.
  int64_t pictures = 0;
  Agreement agreement;  // Of `file` itself with the original, on all those pictures.
};

// Makes an int8 version of the detector in the file `model.model`, or fails if none is both
// faithful and worth having.
absl::StatusOr<Quantized> Quantize(const DetectorOptions& model, const Options& options,
                                   cpu::ThreadPool* pool);

}  // namespace spotter::quantize
