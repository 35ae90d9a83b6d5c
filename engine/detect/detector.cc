#include "engine/detect/detector.h"

#include <malloc.h>

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "engine/detect/model.h"
#include "engine/detect/model_list.h"
#include "engine/detect/nms.h"
#include "engine/detect/seams.h"
#include "engine/detect/text.h"
#include "engine/detect/tiles.h"

namespace spotter {
namespace {

// Bounds the memory and the time that joining tiles takes.
constexpr int64_t kMaxBoxesPerPass = 500;

absl::Status Check(const Thresholds& thresholds) {
  SPOTTER_RETURN_IF_ERROR(CheckFraction("min_score", thresholds.min_score));
  SPOTTER_RETURN_IF_ERROR(CheckFraction("max_overlap_iou", thresholds.max_overlap_iou));
  if (thresholds.max_detections >= 1) return absl::OkStatus();
  return Invalid("max_detections is ", thresholds.max_detections, ", but must be 1 or more");
}

}  // namespace

Detector::Workspace::Workspace(cpu::ThreadPool* pool, Pause pause)
    : state_(new State{.context = cpu::Context(pool), .pause = std::move(pause)}) {}
Detector::Workspace::~Workspace() = default;

// One request, once its picture is decoded.
struct Detector::Search {
  // The strongest `limit` boxes in one window.
  absl::StatusOr<std::vector<Detection>> LookAt(const Rect& window, int64_t limit) const {
    const Model::Look look = {window, Place(window.size, model.preprocessing), classes.lowest()};
    if (model.pipeline == nullptr ||
        !model.FindOnDevice(look, DevicePipeline::Purpose::kFrame, state, times).ok()) {
      SPOTTER_RETURN_IF_ERROR(model.FindOnCpu(look, state, times));
    }

    Stopwatch watch;
    std::vector<Detection>& candidates = state.candidates;
    for (Detection& candidate : candidates) MoveToPicture(look.placement, window.size, candidate);
    std::erase_if(candidates, [&](const Detection& candidate) {
      const Box visible = Clip(candidate.box, window.size);
      return !(classes.Passes(candidate) && visible.x_min < visible.x_max &&
               visible.y_min < visible.y_max);
    });
    // Overlap is judged on whole boxes, before they are clipped.
    std::vector<Detection> found = SuppressOverlaps(candidates, max_overlap_iou, limit, rivals);
    for (Detection& detection : found) {
      detection.box = Clip(detection.box, window.size);
      MoveOutOf(window, detection);
    }
    times.postprocess += watch.Lap();
    return found;
  }

  // Likewise for a region and its tiles.
  absl::StatusOr<std::vector<Detection>> LookAtAll(
      std::span<const Rect> windows, int64_t limit,
      const std::function<absl::Status()>& check_wanted) const {
    if (windows.size() == 1) return LookAt(windows[0], limit);
    std::vector<Pass> passes;
    for (const Rect& window : windows) {
      if (check_wanted && !passes.empty()) SPOTTER_RETURN_IF_ERROR(check_wanted());
      SPOTTER_ASSIGN_OR_RETURN(passes.emplace_back(Pass{window}).found,
                               LookAt(window, kMaxBoxesPerPass));
    }
    Stopwatch watch;
    std::vector<Detection> found =
        SuppressOverlaps(JoinAtSeams(passes, rivals), max_overlap_iou, limit, rivals);
    times.postprocess += watch.Lap();
    return found;
  }

  const Model& model;
  const ClassFilter& classes;
  float max_overlap_iou;
  Rivals rivals;
  Workspace::State& state;
  StageTimes& times;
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

Backing Detector::backing() const {
  Backing cpu = {absl::StrCat("cpu (", ToString(network().isa()), ")"),
                 std::string(network().precision())};
  const DevicePipeline* pipeline = model_->pipeline.get();
  if (pipeline == nullptr) return cpu;
  std::string name = absl::StrCat("opencl (", Printable(pipeline->accelerator().info().name), ")");
  if (pipeline->accelerator().health().ok())
    return {std::move(name), std::string(pipeline->network().precision()), false};
  absl::StrAppend(&cpu.device, ", since ", name, " failed");
  return cpu;
}

absl::StatusOr<std::vector<HostTensor>> Detector::InputsFor(const Picture& picture) const {
  Workspace::State state;
  SPOTTER_ASSIGN_OR_RETURN(const Extent size, state.reader.Open(picture));
  SPOTTER_RETURN_IF_ERROR(state.reader.Decode(size));
  const Placement placement = Place(size, model_->preprocessing);
  SPOTTER_RETURN_IF_ERROR(model_->WriteCanvas({.size = size}, placement, state));
  return model_->runner.Inputs(placement.canvas, state.memory.Canvas(placement.canvas));
}

absl::StatusOr<DetectResult> Detector::Detect(const Picture& picture, const DetectOptions& options,
                                              Workspace& workspace) const {
  const Model& model = *model_;
  const Thresholds thresholds = options.Over(model.info.thresholds);
  SPOTTER_RETURN_IF_ERROR(Check(thresholds));
  SPOTTER_ASSIGN_OR_RETURN(const ClassFilter classes,
                           ClassFilter::For(options, thresholds.min_score, model.class_ids));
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
  const Search search = {model,
                         classes,
                         thresholds.max_overlap_iou,
                         options.class_blind_nms ? Rivals::kAnyClass : Rivals::kSameClass,
                         state,
                         result.times};
  SPOTTER_ASSIGN_OR_RETURN(result.detections, search.LookAtAll(windows, thresholds.max_detections,
                                                               options.check_wanted));
  return result;
}

}  // namespace spotter
