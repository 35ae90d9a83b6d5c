#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "engine/detect/detection.h"
#include "engine/image/picture.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/thread_pool.h"

namespace spotter {

struct DetectorOptions {
  // An ONNX file. Empty takes the built-in model.
  std::filesystem::path model;
  // Empty recognizes the family from the graph.
  std::string family;
  cpu::Isa isa = cpu::BestIsa();
  // Full-size decoding and the whole padded canvas, for comparing with other runtimes.
  bool exact = false;
};

struct ModelInfo {
  std::string name;  // The file's stem, or "builtin".
  std::string family;
  std::vector<std::string> labels;  // By class id.
  int64_t input_width = 0;
  int64_t input_height = 0;
  std::string preprocessing;  // In words, for the log.
  std::string device;         // Such as "cpu (avx2)".
  std::string precision;
};

// Pictures in, labelled boxes out. Any number of threads may share one Detector, as long as each
// brings its own Workspace.
class Detector {
 public:
  // The memory that one thread reuses from picture to picture. It serves any Detector.
  class Workspace {
   public:
    // A picture spreads over the threads of `pool` that no other picture is using.
    explicit Workspace(cpu::ThreadPool* pool = nullptr);
    ~Workspace();

   private:
    friend class Detector;
    struct State;
    std::unique_ptr<State> state_;
  };

  // Fails for any model that it could not run correctly.
  static absl::StatusOr<std::unique_ptr<Detector>> Load(const DetectorOptions& options);
  ~Detector();

  const ModelInfo& info() const;

  // Fails with InvalidArgument for a bad picture or option, and names the cause.
  absl::StatusOr<DetectResult> Detect(const Picture& picture, const DetectOptions& options,
                                      Workspace& workspace) const;

 private:
  struct Model;
  explicit Detector(std::unique_ptr<Model> model);

  std::unique_ptr<Model> model_;
};

}  // namespace spotter
