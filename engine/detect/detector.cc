#include "engine/detect/detector.h"

#include <malloc.h>

#include <algorithm>
#include <map>

#include <absl/strings/escaping.h>

#include "engine/detect/builtin_model.h"
#include "engine/detect/metadata.h"
#include "engine/detect/model_list.h"
#include "engine/detect/nms.h"
#include "engine/detect/recognition.h"
#include "engine/detect/text.h"
#include "engine/image/picture_reader.h"

namespace spotter {
namespace {

// Of a caller's label, an error repeats at most this many bytes.
constexpr size_t kMaxQuotedBytes = 64;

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

absl::Status CheckFraction(absl::string_view name, float value) {
  if (value >= 0 && value <= 1) return absl::OkStatus();
  return Invalid(name, " is ", value, ", but must be from 0 to 1");
}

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

    std::multimap<std::string, int> class_ids;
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

  // Which classes to report.
  absl::StatusOr<std::vector<bool>> WantedClasses(const std::vector<std::string>& labels) const {
    std::vector<bool> wanted(info.labels.size(), labels.empty());
    for (const std::string& label : labels) {
      const auto [first, last] = class_ids.equal_range(label);
      if (first == last) {
        return Invalid("unknown label \"", absl::CHexEscape(label.substr(0, kMaxQuotedBytes)),
                       "\"; ListModels gives the model's ", info.labels.size(), " labels");
      }
      for (auto entry = first; entry != last; ++entry) wanted[entry->second] = true;
    }
    return wanted;
  }

  // Fills in the result's size and its first two times.
  absl::StatusOr<Placement> WriteCanvas(const Picture& picture, const Preprocessing& how,
                                        bool at_full_size, Workspace::State& state,
                                        DetectResult& result) const {
    Stopwatch watch;
    SPOTTER_ASSIGN_OR_RETURN(const Extent size, state.reader.Open(picture));
    result.width = size.width;
    result.height = size.height;
    const Placement placement = Place(size, how);
    SPOTTER_RETURN_IF_ERROR(state.reader.Decode(at_full_size ? size : placement.picture));
    result.times.decode = watch.Lap();

    SPOTTER_RETURN_IF_ERROR(state.reader.WriteCanvas(placement, how.normalization, network->isa(),
                                                     state.context,
                                                     state.memory.Canvas(placement.canvas)));
    state.reader.Close();
    result.times.preprocess = watch.Lap();
    return placement;
  }

  std::unique_ptr<Network> network;
  Runner runner;
  Preprocessing preprocessing;
  Head head;
  bool exact;
  std::multimap<std::string, int> class_ids;  // Classes may share a label.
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
  DetectResult unused;
  SPOTTER_RETURN_IF_ERROR(
      model_->WriteCanvas(picture, untrimmed, /*at_full_size=*/true, state, unused).status());
  return model_->runner.Inputs(untrimmed.size, state.memory.Canvas(untrimmed.size));
}

absl::StatusOr<DetectResult> Detector::Detect(const Picture& picture, const DetectOptions& options,
                                              Workspace& workspace) const {
  const Model& model = *model_;
  const Thresholds thresholds = options.Over(model.info.thresholds);
  SPOTTER_RETURN_IF_ERROR(Check(thresholds));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<bool> wanted, model.WantedClasses(options.labels));
  Workspace::State& state = *workspace.state_;
  const cpu::ThreadPool::Busy busy(state.context.pool());
  DetectResult result;
  SPOTTER_ASSIGN_OR_RETURN(
      const Placement placement,
      model.WriteCanvas(picture, model.preprocessing, model.exact, state, result));

  Stopwatch watch;
  SPOTTER_ASSIGN_OR_RETURN(const std::span<const Output> outputs,
                           model.runner.Run(placement.canvas, state.context, state.memory));
  result.times.network = watch.Lap();

  std::vector<Detection>& candidates = state.candidates;
  candidates.clear();
  SPOTTER_RETURN_IF_ERROR(
      model.head.Decode({outputs, placement.canvas, model.network->isa(), state.context},
                        thresholds.min_score, candidates));
  const Extent size = {result.height, result.width};
  for (Detection& candidate : candidates) MoveToPicture(placement, size, candidate);
  std::erase_if(candidates, [&](const Detection& candidate) {
    const Box visible = Clip(candidate.box, size);
    return !(wanted[candidate.class_id] && visible.x_min < visible.x_max &&
             visible.y_min < visible.y_max);
  });
  // Overlap is judged on whole boxes, before they are clipped.
  result.detections =
      SuppressOverlaps(candidates, thresholds.max_overlap_iou, thresholds.max_detections);
  for (Detection& detection : result.detections) detection.box = Clip(detection.box, size);
  result.times.postprocess = watch.Lap();
  return result;
}

}  // namespace spotter
