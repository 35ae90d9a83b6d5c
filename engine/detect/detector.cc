#include "engine/detect/detector.h"

#include <malloc.h>

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "engine/detect/builtin_model.h"
#include "engine/detect/class_filter.h"
#include "engine/detect/metadata.h"
#include "engine/detect/model_list.h"
#include "engine/detect/nms.h"
#include "engine/detect/recognition.h"
#include "engine/detect/seams.h"
#include "engine/detect/text.h"
#include "engine/detect/tiles.h"
#include "engine/image/picture_reader.h"

namespace spotter {
namespace {

// Bounds the memory and the time that joining tiles takes.
constexpr int64_t kMaxBoxesPerPass = 500;

class Stopwatch {
 public:
  // The time since the last lap.
  std::chrono::nanoseconds Lap() {
    const auto previous = std::exchange(last_, std::chrono::steady_clock::now());
    return last_ - previous;
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// Which boxes one request keeps.
struct Demands {
  ClassFilter classes;
  float max_overlap_iou;
  Rivals rivals;
};

absl::Status Check(const Thresholds& thresholds) {
  SPOTTER_RETURN_IF_ERROR(CheckFraction("min_score", thresholds.min_score));
  SPOTTER_RETURN_IF_ERROR(CheckFraction("max_overlap_iou", thresholds.max_overlap_iou));
  if (thresholds.max_detections >= 1) return absl::OkStatus();
  return Invalid("max_detections is ", thresholds.max_detections, ", but must be 1 or more");
}

absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const Description& description,
                                                     const DetectorOptions& options) {
  const Precision precision = options.exact ? Precision::kExact : Precision::kFast;
  if (!options.model_bytes.empty())
    return Network::FromOnnx(options.model_bytes, options.isa, precision);
  if (description.file) return Network::FromFile(*description.file, options.isa, precision);
  return Network::FromOnnx(BuiltinModel(), options.isa, precision);
}

}  // namespace

struct Detector::Workspace::State {
  cpu::Context context;
  PictureReader reader;
  Runner::Memory memory;
  std::vector<Detection> candidates;
};

Detector::Workspace::Workspace(cpu::ThreadPool* pool)
    : state_(new State{.context = cpu::Context(pool)}) {}
Detector::Workspace::~Workspace() = default;

struct Detector::Model {
  static absl::StatusOr<std::unique_ptr<Model>> Load(Description description,
                                                     const DetectorOptions& options) {
    SPOTTER_ASSIGN_OR_RETURN(auto network, LoadNetwork(description, options));
    SPOTTER_ASSIGN_OR_RETURN(const Runner runner, Runner::For(*network));
    if (!options.exact) network->AllowTrimming(runner.rows_axis());
    SPOTTER_RETURN_IF_ERROR(FillFromMetadata(network->graph(), description));
    // That spares the server's start one run of the network.
    if (!description.file && options.model_bytes.empty())
      description.FillFrom({.family = "spotter", .places = {{"family", "the built-in model"}}});
    SPOTTER_ASSIGN_OR_RETURN(Recognized kind, Recognize(runner, description));
    Preprocessing& input = kind.preprocessing;
    if (options.exact && input.fit != Fit::kUnpadded) input.trim_multiple = 0;

    ClassIds class_ids;
    for (int id = 0; id < std::ssize(kind.labels); ++id) class_ids.emplace(kind.labels[id], id);
    ModelInfo info = {
        .name = description.name.value_or(
            description.file ? Printable(description.file->stem().string()) : "builtin"),
        .family = kind.family,
        .family_reason = kind.reason,
        .labels = kind.labels,
        .labels_source = kind.labels_source,
        .input_width = input.size.width,
        .input_height = input.size.height,
        .preprocessing = ToString(input),
        .landmarks = kind.head.landmarks,
        .thresholds = kind.thresholds,
        .device = absl::StrCat("cpu (", ToString(options.isa), ")"),
        .precision = std::string(network->precision()),
        .files = network->files()};
    info.files.insert(info.files.end(), description.sources.begin(), description.sources.end());
    return std::make_unique<Model>(Model{std::move(network), runner, input, std::move(kind.head),
                                         options.exact, std::move(class_ids), std::move(info)});
  }

  absl::Status WriteCanvas(const Rect& window, const Placement& placement,
                           Workspace::State& state) const {
    return state.reader.WriteCanvas(window, placement, preprocessing.normalization, network->isa(),
                                    state.context, state.memory.Canvas(placement.canvas));
  }

  // The strongest `limit` boxes in one window of the decoded picture. Adds to `times`.
  absl::StatusOr<std::vector<Detection>> LookAt(const Rect& window, const Demands& demands,
                                                int64_t limit, Workspace::State& state,
                                                StageTimes& times) const {
    Stopwatch watch;
    const Placement placement = Place(window.size, preprocessing);
    SPOTTER_RETURN_IF_ERROR(WriteCanvas(window, placement, state));
    times.preprocess += watch.Lap();

    SPOTTER_ASSIGN_OR_RETURN(const std::span<const Output> outputs,
                             runner.Run(placement.canvas, state.context, state.memory));
    times.network += watch.Lap();

    std::vector<Detection>& candidates = state.candidates;
    candidates.clear();
    SPOTTER_RETURN_IF_ERROR(head.Decode({outputs, placement.canvas, network->isa(), state.context},
                                        demands.classes.lowest(), candidates));
    for (Detection& candidate : candidates) MoveToPicture(placement, window.size, candidate);
    std::erase_if(candidates, [&](const Detection& candidate) {
      const Box visible = Clip(candidate.box, window.size);
      return !(demands.classes.Passes(candidate) && visible.x_min < visible.x_max &&
               visible.y_min < visible.y_max);
    });
    // Overlap is judged on whole boxes, before they are clipped.
    std::vector<Detection> found =
        SuppressOverlaps(candidates, demands.max_overlap_iou, limit, demands.rivals);
    for (Detection& detection : found) {
      detection.box = Clip(detection.box, window.size);
      MoveOutOf(window, detection);
    }
    times.postprocess += watch.Lap();
    return found;
  }

  // Likewise for a region and its tiles.
  absl::StatusOr<std::vector<Detection>> LookAtAll(
      std::span<const Rect> windows, const Demands& demands, int64_t limit,
      const std::function<absl::Status()>& check_wanted, Workspace::State& state,
      StageTimes& times) const {
    if (windows.size() == 1) return LookAt(windows[0], demands, limit, state, times);
    std::vector<Pass> passes;
    for (const Rect& window : windows) {
      if (check_wanted && !passes.empty()) SPOTTER_RETURN_IF_ERROR(check_wanted());
      SPOTTER_ASSIGN_OR_RETURN(passes.emplace_back(Pass{window}).found,
                               LookAt(window, demands, kMaxBoxesPerPass, state, times));
    }
    Stopwatch watch;
    std::vector<Detection> found = SuppressOverlaps(JoinAtSeams(passes, demands.rivals),
                                                    demands.max_overlap_iou, limit, demands.rivals);
    times.postprocess += watch.Lap();
    return found;
  }

  std::unique_ptr<Network> network;
  Runner runner;
  Preprocessing preprocessing;
  Head head;
  bool exact;
  ClassIds class_ids;
  ModelInfo info;
};

Detector::Detector(std::unique_ptr<Model> model) : model_(std::move(model)) {}
Detector::~Detector() = default;

absl::StatusOr<std::unique_ptr<Detector>> Detector::LoadDescribed(const Description& description,
                                                                  const DetectorOptions& options) {
  absl::StatusOr<std::unique_ptr<Model>> model = Model::Load(description, options);
  // The file and the unpacked weights are freed by now, but glibc would keep their pages.
  malloc_trim(0);
  SPOTTER_RETURN_IF_ERROR(
      Within(description.file ? Printable(description.file->string()) : "the built-in model",
             model.status()));
  return std::unique_ptr<Detector>(new Detector(*std::move(model)));
}

absl::StatusOr<std::unique_ptr<Detector>> Detector::Load(const DetectorOptions& options) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Description> models, ListModels(options));
  return LoadDescribed(models[0], options);
}

absl::StatusOr<std::vector<std::unique_ptr<Detector>>> Detector::LoadAll(
    const DetectorOptions& options) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Description> models, ListModels(options));
  std::vector<std::unique_ptr<Detector>> detectors;
  DetectorOptions remaining = options;
  for (const Description& model : models) {
    SPOTTER_ASSIGN_OR_RETURN(detectors.emplace_back(), LoadDescribed(model, remaining));
    remaining.model_bytes = {};
  }
  return detectors;
}

const ModelInfo& Detector::info() const { return model_->info; }
const Network& Detector::network() const { return *model_->network; }

absl::StatusOr<std::vector<HostTensor>> Detector::InputsFor(const Picture& picture) const {
  Preprocessing untrimmed = model_->preprocessing;
  untrimmed.trim_multiple = 0;
  Workspace::State state;
  SPOTTER_ASSIGN_OR_RETURN(const Extent size, state.reader.Open(picture));
  SPOTTER_RETURN_IF_ERROR(state.reader.Decode(size));
  SPOTTER_RETURN_IF_ERROR(model_->WriteCanvas({.size = size}, Place(size, untrimmed), state));
  return model_->runner.Inputs(untrimmed.size, state.memory.Canvas(untrimmed.size));
}

absl::StatusOr<DetectResult> Detector::Detect(const Picture& picture, const DetectOptions& options,
                                              Workspace& workspace) const {
  const Model& model = *model_;
  const Thresholds thresholds = options.Over(model.info.thresholds);
  SPOTTER_RETURN_IF_ERROR(Check(thresholds));
  SPOTTER_ASSIGN_OR_RETURN(ClassFilter classes,
                           ClassFilter::For(options, thresholds.min_score, model.class_ids));
  const Demands demands = {std::move(classes), thresholds.max_overlap_iou,
                           options.class_blind_nms ? Rivals::kAnyClass : Rivals::kSameClass};
  Workspace::State& state = *workspace.state_;
  const cpu::ThreadPool::Busy busy(state.context.pool());

  Stopwatch watch;
  const absl::Cleanup close = [&] { state.reader.Close(); };
  SPOTTER_ASSIGN_OR_RETURN(const Extent size, state.reader.Open(picture));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Rect> windows,
                           WindowsOf(size, model.preprocessing.size, options));
  SPOTTER_RETURN_IF_ERROR(
      state.reader.Decode(model.exact ? size : SizeNeeded(size, windows, model.preprocessing)));
  DetectResult result = {
      .width = size.width, .height = size.height, .times = {.decode = watch.Lap()}};
  SPOTTER_ASSIGN_OR_RETURN(result.detections,
                           model.LookAtAll(windows, demands, thresholds.max_detections,
                                           options.check_wanted, state, result.times));
  return result;
}

}  // namespace spotter
