#include "engine/detect/detector.h"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "engine/detect/builtin_model.h"
#include "engine/detect/canvas.h"
#include "engine/detect/family.h"
#include "engine/detect/head.h"
#include "engine/detect/labels.h"
#include "engine/detect/nms.h"
#include "engine/image/picture_reader.h"
#include "engine/onnx/file.h"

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

// Checks the options, and returns which classes to report.
absl::StatusOr<std::vector<bool>> WantedClasses(const DetectOptions& options,
                                                const ModelInfo& model) {
  SPOTTER_RETURN_IF_ERROR(CheckFraction("min_score", options.min_score));
  SPOTTER_RETURN_IF_ERROR(CheckFraction("max_overlap_iou", options.max_overlap_iou));
  if (options.max_detections < 1)
    return Invalid("max_detections is ", options.max_detections, ", but must be 1 or more");
  std::vector<bool> wanted(model.labels.size(), options.labels.empty());
  for (const std::string& label : options.labels) {
    const auto found = std::ranges::find(model.labels, label);
    if (found == model.labels.end()) {
      return Invalid("unknown label \"", absl::CHexEscape(label.substr(0, kMaxQuotedBytes)),
                     "\"; ListModels gives the model's ", model.labels.size(), " labels");
    }
    wanted[found - model.labels.begin()] = true;
  }
  return wanted;
}

// Replies carry it, and must be UTF-8, which a file's name need not be.
std::string NameOf(const std::filesystem::path& model) {
  using nlohmann::json;
  return json::parse(
      json(model.stem().string()).dump(-1, ' ', false, json::error_handler_t::replace));
}

std::string DescribePreprocessing(const Normalization& normalization, bool trims) {
  const auto level = [&](float value) {
    return (value - normalization.mean[0]) * normalization.scale[0];
  };
  return absl::StrCat(normalization.bgr ? "BGR" : "RGB", " from ", level(0), " to ", level(255),
                      ", top left, padded with ", normalization.pad,
                      trims ? absl::StrCat(" to a multiple of ", kCanvasMultiple) : "");
}

}  // namespace

struct Detector::Workspace::State {
  cpu::Context context;
  PictureReader reader;
  cpu::Buffer canvas;
  cpu::Buffer arena;
  std::vector<Detection> candidates;
};

Detector::Workspace::Workspace(cpu::ThreadPool* pool)
    : state_(new State{.context = cpu::Context(pool)}) {}
Detector::Workspace::~Workspace() = default;

struct Detector::Model {
  static absl::StatusOr<std::unique_ptr<Model>> Load(const DetectorOptions& options) {
    auto model = std::make_unique<Model>();
    model->isa = options.isa;
    model->exact = options.exact;
    if (options.model.empty()) {
      SPOTTER_ASSIGN_OR_RETURN(model->network, Network::FromOnnx(BuiltinModel(), options.isa));
    } else {
      SPOTTER_ASSIGN_OR_RETURN(const std::string bytes, ReadOnnxFile(options.model));
      SPOTTER_ASSIGN_OR_RETURN(model->network, Network::FromOnnx(bytes, options.isa));
    }
    SPOTTER_ASSIGN_OR_RETURN(model->kind, Recognize(*model->network, options.family));
    SPOTTER_RETURN_IF_ERROR(model->Probe());
    model->info = {
        .name = options.model.empty() ? "builtin" : NameOf(options.model),
        .family = std::string(model->kind.family.name),
        .labels = UsualLabels(model->kind.head.classes),
        .input_width = model->kind.input_size.width,
        .input_height = model->kind.input_size.height,
        .preprocessing = DescribePreprocessing(model->kind.family.normalization, model->trims()),
        .device = absl::StrCat("cpu (", ToString(options.isa), ")"),
        .precision = "f32"};
    return model;
  }

  bool trims() const { return kind.any_canvas && !exact; }

  // Runs from the picture to the candidates, in canvas pixels.
  absl::StatusOr<Placement> FindCandidates(const Picture& picture, float min_score,
                                           Workspace::State& state, DetectResult& result) const {
    Stopwatch watch;
    SPOTTER_ASSIGN_OR_RETURN(const Extent size, state.reader.Open(picture));
    result.width = size.width;
    result.height = size.height;
    const Placement placement = FitInCorner(size, kind.input_size, trims());
    SPOTTER_RETURN_IF_ERROR(state.reader.Decode(exact ? size : placement.picture));
    result.times.decode = watch.Lap();

    auto* canvas =
        state.canvas.Reserve<float>(3 * placement.canvas.height * placement.canvas.width);
    SPOTTER_RETURN_IF_ERROR(
        state.reader.WriteCanvas(placement, kind.family.normalization, isa, state.context, canvas));
    state.reader.Close();
    result.times.preprocess = watch.Lap();

    SPOTTER_ASSIGN_OR_RETURN(const auto plan, PlanForCanvas(*network, placement.canvas));
    const void* const inputs[] = {canvas};
    const Plan::Memory memory = {inputs, state.arena.Reserve(plan->arena_bytes())};
    SPOTTER_ASSIGN_OR_RETURN(const auto made, plan->Run(state.context, memory));
    result.times.network = watch.Lap();

    std::vector<const float*> outputs(plan->outputs().size());
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = static_cast<const float*>(made[i].data);
    state.candidates.clear();
    SPOTTER_RETURN_IF_ERROR(kind.head.decode(
        {outputs, placement.canvas, min_score, isa, state.context}, state.candidates));
    result.times.postprocess = watch.Lap();
    return placement;
  }

  // On a grey picture, every cell of a working model has a score from 0 to 1 and a box. Otherwise
  // it would see nothing, or nonsense, and never say why.
  absl::Status Probe() const {
    const std::vector<uint8_t> row(kind.input_size.width, 128);
    const RawPicture grey = {PixelFormat::kGray, std::ssize(row), 1, row};
    Workspace workspace;
    DetectResult unused;
    SPOTTER_ASSIGN_OR_RETURN(
        const Placement placement,
        FindCandidates(grey, -std::numeric_limits<float>::infinity(), *workspace.state_, unused));
    const auto is_sound = [](const Detection& found) {
      const Box& box = found.box;
      return found.score >= 0 && found.score <= 1 && box.x_min <= box.x_max &&
             box.y_min <= box.y_max;
    };
    if (std::ranges::count_if(workspace.state_->candidates, is_sound) ==
        CellCount(placement.canvas))
      return absl::OkStatus();
    return Invalid(
        "the model gives NaN, or scores outside 0 to 1; its weights are damaged, or it lacks the "
        "final sigmoid");
  }

  std::unique_ptr<Network> network;
  Recognized kind;
  cpu::Isa isa;
  bool exact;
  ModelInfo info;
};

Detector::Detector(std::unique_ptr<Model> model) : model_(std::move(model)) {}
Detector::~Detector() = default;

absl::StatusOr<std::unique_ptr<Detector>> Detector::Load(const DetectorOptions& options) {
  absl::StatusOr<std::unique_ptr<Model>> model = Model::Load(options);
  // The file and the unpacked weights are freed by now, but glibc would keep their pages.
  malloc_trim(0);
  SPOTTER_RETURN_IF_ERROR(Within(
      options.model.empty() ? "the built-in model" : options.model.string(), model.status()));
  return std::unique_ptr<Detector>(new Detector(*std::move(model)));
}

const ModelInfo& Detector::info() const { return model_->info; }

absl::StatusOr<DetectResult> Detector::Detect(const Picture& picture, const DetectOptions& options,
                                              Workspace& workspace) const {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<bool> wanted, WantedClasses(options, model_->info));
  Workspace::State& state = *workspace.state_;
  const cpu::ThreadPool::Busy busy(state.context.pool());
  DetectResult result;
  SPOTTER_ASSIGN_OR_RETURN(const Placement placement,
                           model_->FindCandidates(picture, options.min_score, state, result));

  Stopwatch watch;
  const Extent size = {result.height, result.width};
  for (Detection candidate : state.candidates) {
    candidate.box = ToPicture(candidate.box, placement, size);
    const Box visible = Clip(candidate.box, size);
    if (wanted[candidate.class_id] && visible.x_min < visible.x_max &&
        visible.y_min < visible.y_max) {
      result.detections.push_back(candidate);
    }
  }
  // Overlap is judged on whole boxes, before they are clipped.
  SuppressOverlaps(result.detections, options.max_overlap_iou, options.max_detections);
  for (Detection& detection : result.detections) detection.box = Clip(detection.box, size);
  result.times.postprocess += watch.Lap();
  return result;
}

}  // namespace spotter
