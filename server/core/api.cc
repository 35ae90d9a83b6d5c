#include "server/core/api.h"

#include <google/protobuf/util/time_util.h>

#include "kernels/status.h"
#include "server/core/request.h"

namespace spotter::server {
namespace {

constexpr size_t kMaxFrameInfoBytes = 1024;

v1::Detection ToMessage(const Detection& detection, const ModelInfo& model) {
  v1::Detection message;
  v1::Box& box = *message.mutable_box();
  box.set_x_min(detection.box.x_min);
  box.set_y_min(detection.box.y_min);
  box.set_x_max(detection.box.x_max);
  box.set_y_max(detection.box.y_max);
  message.set_score(detection.score);
  message.set_class_id(detection.class_id);
  message.set_label(model.labels[detection.class_id]);
  for (const Landmark& landmark : detection.landmarks) {
    v1::Landmark& point = *message.add_landmarks();
    point.set_x(landmark.x);
    point.set_y(landmark.y);
    if (landmark.score) point.set_score(*landmark.score);
  }
  return message;
}

v1::Model ToMessage(const Detector& detector) {
  const ModelInfo& info = detector.info();
  const Backing backing = detector.backing();
  v1::Model message;
  message.set_name(info.name);
  message.mutable_labels()->Add(info.labels.begin(), info.labels.end());
  message.set_input_width(info.input_width);
  message.set_input_height(info.input_height);
  message.set_device(backing.device);
  message.set_precision(backing.precision);
  message.set_family(info.family);
  v1::DetectOptions& defaults = *message.mutable_defaults();
  defaults.set_min_score(info.thresholds.min_score);
  defaults.set_max_overlap_iou(info.thresholds.max_overlap_iou);
  defaults.set_max_detections(info.thresholds.max_detections);
  return message;
}

google::protobuf::Duration ToMessage(std::chrono::nanoseconds time) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(time.count());
}

v1::Timing ToMessage(std::chrono::nanoseconds queued, const StageTimes& times) {
  v1::Timing message;
  *message.mutable_queue() = ToMessage(queued);
  *message.mutable_decode() = ToMessage(times.decode);
  *message.mutable_preprocess() = ToMessage(times.preprocess);
  *message.mutable_network() = ToMessage(times.network);
  *message.mutable_postprocess() = ToMessage(times.postprocess);
  return message;
}

}  // namespace

absl::Status CheckFrameInfoSize(size_t bytes) {
  if (bytes <= kMaxFrameInfoBytes) return absl::OkStatus();
  return Invalid("frame is over the limit of ", kMaxFrameInfoBytes, " bytes");
}

absl::StatusOr<v1::DetectResponse> Api::Detect(const v1::DetectRequest& request,
                                               const Scheduler::Turn& turn,
                                               std::optional<absl::string_view> file) const {
  const std::shared_ptr<const Registry> registry = models_.current();
  SPOTTER_ASSIGN_OR_RETURN(const Detector* detector, registry->Find(request.model()));
  const ModelInfo& model = detector->info();
  SPOTTER_RETURN_IF_ERROR(CheckFrameInfoSize(request.frame().ByteSizeLong()));
  SPOTTER_ASSIGN_OR_RETURN(const Picture picture, file ? ToPicture(*file) : ToPicture(request));
  DetectOptions options = ToOptions(request.options());
  options.check_wanted = turn.check_wanted;
  SPOTTER_ASSIGN_OR_RETURN(const DetectResult result,
                           detector->Detect(picture, options, turn.workspace));
  metrics_.RecordStages(turn.queued, result.times);

  v1::DetectResponse response;
  for (const Detection& detection : result.detections) {
    *response.add_detections() = ToMessage(detection, model);
  }
  response.set_image_width(result.width);
  response.set_image_height(result.height);
  response.set_model(model.name);
  if (request.has_frame()) *response.mutable_frame() = request.frame();
  *response.mutable_timing() = ToMessage(turn.queued, result.times);
  return response;
}

absl::StatusOr<v1::DetectResponse> Api::DetectAndCount(
    const v1::DetectRequest& request, const Scheduler::Turn& turn,
    std::optional<absl::string_view> file) const {
  absl::StatusOr<v1::DetectResponse> response = Detect(request, turn, file);
  metrics_.RecordFrame(request.frame(),
                       response.ok() ? FrameOutcome::kDetected : FrameOutcome::kFailed);
  return response;
}

absl::StatusOr<std::string> Api::FindModel(absl::string_view name) const {
  const std::shared_ptr<const Registry> registry = models_.current();
  SPOTTER_ASSIGN_OR_RETURN(const Detector* detector, registry->Find(name));
  return detector->info().name;
}

v1::ListModelsResponse Api::ListModels() const {
  v1::ListModelsResponse response;
  const std::shared_ptr<const Registry> registry = models_.current();
  for (const auto& detector : registry->all()) *response.add_models() = ToMessage(*detector);
  return response;
}

}  // namespace spotter::server
