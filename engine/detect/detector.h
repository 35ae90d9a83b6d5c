#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "engine/detect/detection.h"
#include "engine/detect/device_choice.h"
#include "engine/graph/host_tensor.h"
#include "engine/image/picture.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/thread_pool.h"

namespace spotter {

class Network;
struct Description;

struct DetectorOptions {
  // An ONNX file. Empty takes the one that `config` names, or else the built-in model.
  std::filesystem::path model;
  // If not empty, these are read in place of that file, which then only gives the model its name.
  absl::string_view model_bytes;
  // Empty recognizes the family from the graph.
  std::string family;
  // A label file.
  std::filesystem::path labels;
  // A YAML description of the model, or a list of models. The fields above win over it.
  std::filesystem::path config;
  cpu::Isa isa = cpu::BestIsa();
  // F32, full-size decoding and the whole padded canvas, for comparing with other runtimes.
  bool exact = false;
  // Only the first of those three.
  bool in_f32 = false;
  DeviceChoice device;
};

// The text is UTF-8 with no control characters.
struct ModelInfo {
  std::string name;  // As described, or else the file's stem, or "builtin".
  std::string family;
  std::string family_reason;        // Why that family, and how its outputs are read.
  std::vector<std::string> labels;  // By class id.
  std::string labels_source;        // Such as "from the metadata".
  int64_t input_width = 0;
  int64_t input_height = 0;
  std::string preprocessing;  // In words.
  int64_t landmarks = 0;      // Of each detection.
  Thresholds thresholds;      // For requests that set none.
  std::string device_reason;  // Why it runs where it does. Empty if only the CPU was asked for.
  std::vector<std::filesystem::path> files;  // All that were read for it.
};

// Where a model runs.
struct Backing {
  std::string device;  // Such as "cpu (avx2)" or "opencl (Mali-G610)".
  std::string precision;
  bool is_cpu = true;
};

// Pictures in, labelled boxes out. Any number of threads may share one Detector, as long as each
// brings its own Workspace.
class Detector {
 public:
  // The memory that one thread reuses from picture to picture. It serves any Detector.
  class Workspace {
   public:
    // Calls `wait`, during which the thread is idle, as a device works.
    using Pause = std::function<void(absl::FunctionRef<void()> wait)>;

    // A picture spreads over the threads of `pool` that no other picture is using.
    explicit Workspace(cpu::ThreadPool* pool = nullptr, Pause pause = {});
    ~Workspace();

   private:
    friend class Detector;
    struct State;
    std::unique_ptr<State> state_;
  };

  // The model that `options` names, or else the first that its `config` lists. Fails for any model
  // that it could not run correctly.
  static absl::StatusOr<std::unique_ptr<Detector>> Load(const DetectorOptions& options);
  // That one, and then the others that `config` lists.
  static absl::StatusOr<std::vector<std::unique_ptr<Detector>>> LoadAll(
      const DetectorOptions& options);
  ~Detector();

  const ModelInfo& info() const;
  // As of now: when its device fails, a model goes on on the CPU.
  Backing backing() const;
  // The CPU's.
  const Network& network() const;

  // What the network is given for this picture, decoded at full size: one tensor for each input.
  absl::StatusOr<std::vector<HostTensor>> InputsFor(const Picture& picture) const;

  // Fails with InvalidArgument for a bad picture or option, and names the cause.
  absl::StatusOr<DetectResult> Detect(const Picture& picture, const DetectOptions& options,
                                      Workspace& workspace) const;

 private:
  struct Model;
  struct Search;
  explicit Detector(std::unique_ptr<Model> model);
  static absl::StatusOr<std::unique_ptr<Detector>> LoadDescribed(const Description& description,
                                                                 const DetectorOptions& options);

  std::unique_ptr<Model> model_;
};

}  // namespace spotter
