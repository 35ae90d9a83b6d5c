#include "server/http/deepstack.h"

#include <cmath>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <google/protobuf/util/time_util.h>
#include <nlohmann/json.hpp>

#include "kernels/status.h"
#include "proto/token.h"
#include "server/core/quoted.h"
#include "server/http/browsers.h"
#include "server/http/form.h"

namespace spotter::server {
namespace {

using Json = nlohmann::json;

constexpr char kCustomPath[] = "/v1/vision/custom/";
constexpr float kDefaultMinConfidence = 0.4f;
// Frigate fails at one more.
constexpr uint32_t kDefaultMaxDetections = 20;

HttpReply Success(Json body) {
  body["success"] = true;
  body["code"] = 200;
  return {.body = body.dump(), .content_type = "application/json"};
}

// A proxy may add an authorization of another scheme, which is not ours to judge.
bool HasBearer(const HttpRequest& request) {
  return absl::StartsWithIgnoreCase(request.authorization, kTokenScheme);
}

absl::Status CheckHeaders(const Gate& gate, const HttpRequest& request) {
  SPOTTER_RETURN_IF_ERROR(CheckPoster(request, gate.has_token()));
  return HasBearer(request) ? gate.Check(request.authorization) : absl::OkStatus();
}

// Reads the form of a request that has the token, or else brings it in that form.
absl::Status ReadForm(const Gate& gate, const HttpRequest& request, Form& form) {
  SPOTTER_RETURN_IF_ERROR(form.Read(request.content_type, request.body));
  if (!gate.has_token()) return absl::OkStatus();
  if (HasBearer(request)) return gate.Check(request.authorization);
  const absl::string_view key = form.Find("api_key").value_or("");
  if (key.empty()) return absl::UnauthenticatedError("this server needs its token, as api_key");
  return gate.Check(absl::StrCat(kTokenScheme, key));
}

// The query is for clients that let their users set only the URL. The form wins over it.
absl::StatusOr<v1::DetectOptions> OptionsOf(const Form& form, const HttpRequest& request) {
  Form query;
  SPOTTER_RETURN_IF_ERROR(query.Read("application/x-www-form-urlencoded", request.query));
  const auto setting = [&](const std::string& name) {
    const absl::string_view posted = form.Find(name).value_or("");
    return posted.empty() ? query.Find(name).value_or("") : posted;
  };
  float confidence = kDefaultMinConfidence;
  if (const absl::string_view text = setting("min_confidence"); !text.empty()) {
    const bool valid = absl::SimpleAtof(text, &confidence) && confidence >= 0 && confidence <= 1;
    if (!valid) return Invalid("min_confidence is ", Quoted(text), ", but must be from 0 to 1");
  }
  uint32_t count = kDefaultMaxDetections;
  if (const absl::string_view text = setting("max_detections"); !text.empty()) {
    if (!absl::SimpleAtoi(text, &count) || count == 0)
      return Invalid("max_detections is ", Quoted(text), ", but must be 1 or more");
  }
  v1::DetectOptions options;
  options.set_min_score(confidence);
  options.set_max_detections(count);
  return options;
}

// Some label files spell six of COCO's classes as Pascal VOC does. At a label that it does not
// know, Frigate drops that box and all weaker ones.
std::string CocoSpelling(const std::string& label) {
  static const std::map<std::string, std::string> kSpellings = {
      {"aeroplane", "airplane"},   {"diningtable", "dining table"},
      {"motorbike", "motorcycle"}, {"pottedplant", "potted plant"},
      {"sofa", "couch"},           {"tvmonitor", "tv"}};
  const auto spelling = kSpellings.find(label);
  return spelling != kSpellings.end() ? spelling->second : label;
}

Json PredictionsOf(const v1::DetectResponse& found, bool custom) {
  Json predictions = Json::array();
  for (const v1::Detection& detection : found.detections()) {
    Json& prediction = predictions.emplace_back();
    prediction["label"] = custom ? detection.label() : CocoSpelling(detection.label());
    prediction["confidence"] = detection.score();
    prediction["x_min"] = std::lround(detection.box().x_min());
    prediction["y_min"] = std::lround(detection.box().y_min());
    prediction["x_max"] = std::lround(detection.box().x_max());
    prediction["y_max"] = std::lround(detection.box().y_max());
  }
  return predictions;
}

void AddTimes(const v1::Timing& timing, Json& body) {
  double total = 0;
  const auto add = [&](const char* stage, const google::protobuf::Duration& time) {
    const double milliseconds =
        google::protobuf::util::TimeUtil::DurationToMicroseconds(time) / 1e3;
    body["timing_ms"][stage] = milliseconds;
    total += milliseconds;
    return milliseconds;
  };
  const double queued = add("queue", timing.queue());
  add("decode", timing.decode());
  add("preprocess", timing.preprocess());
  body["inferenceMs"] = std::lround(add("network", timing.network()));
  add("postprocess", timing.postprocess());
  body["processMs"] = std::lround(total - queued);
  body["duration"] = body["analysisRoundTripMs"] = std::lround(total);
}

absl::StatusOr<HttpReply> Detect(const Backend& backend, const HttpRequest& request,
                                 const Scheduler::Turn& turn) {
  Form form;
  SPOTTER_RETURN_IF_ERROR(ReadForm(backend.gate, request, form));
  const std::optional<absl::string_view> image = form.Find("image");
  if (!image) return Invalid("the form has no field named image");
  v1::DetectRequest settings;
  SPOTTER_ASSIGN_OR_RETURN(*settings.mutable_options(), OptionsOf(form, request));
  absl::string_view model = request.path;
  const bool custom = absl::ConsumePrefix(&model, kCustomPath);
  if (custom) settings.set_model(PercentDecoded(model));
  SPOTTER_ASSIGN_OR_RETURN(const v1::DetectResponse found,
                           backend.api.DetectAndCount(settings, turn, image));

  Json body;
  body["predictions"] = PredictionsOf(found, custom);
  body["count"] = found.detections_size();
  body["message"] = absl::StrCat("objects found: ", found.detections_size());
  body["command"] = custom ? "custom" : "detect";
  body["moduleId"] = body["moduleName"] = "Spotter";
  body["model"] = found.model();
  body["image_width"] = found.image_width();
  body["image_height"] = found.image_height();
  AddTimes(found.timing(), body);
  return Success(std::move(body));
}

absl::StatusOr<HttpReply> ListModels(const Backend& backend, const HttpRequest& request) {
  Form form;
  SPOTTER_RETURN_IF_ERROR(ReadForm(backend.gate, request, form));
  const v1::ListModelsResponse list = backend.api.ListModels();
  Json body;
  for (const v1::Model& model : list.models()) body["models"].push_back(model.name());
  return Success(std::move(body));
}

}  // namespace

HttpRoutes DeepStackRoutes(const Backend& backend, bool enabled) {
  const auto check = [&backend, enabled](const HttpRequest& request) {
    if (enabled) return CheckHeaders(backend.gate, request);
    return absl::PermissionDeniedError(
        "detection over HTTP is off, as it is by default beside TLS: see --http-detection");
  };
  const HttpRoute detect = {
      .posted = true, .check = check, .compute = std::bind_front(Detect, std::cref(backend))};
  const HttpRoute list = {
      .posted = true, .check = check, .answer = std::bind_front(ListModels, std::cref(backend))};
  const HttpRoute ping = FixedRoute(Success({}));
  return {{"/v1/vision/detection", detect},
          {absl::StrCat(kCustomPath, "*"), detect},
          {absl::StrCat(kCustomPath, "list"), list},
          {"/v1/status/ping", ping},
          {"/v1/server/status/ping", ping},
          {"/v1/status/updateavailable", FixedRoute(Success({{"updateAvailable", false}}))}};
}

}  // namespace spotter::server
