#include "clients/cli/commands/report.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

namespace spotter::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kLineWidth = 80;

double Milliseconds(std::chrono::duration<double, std::milli> time) { return time.count(); }

// Drops the digits that a float gains by becoming a double.
double Round(double value, int decimals) {
  const double scale = std::pow(10.0, decimals);
  return std::round(value * scale) / scale;
}

// A file's name need not be UTF-8.
std::string ToLine(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

size_t CountLetters(const std::string& utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// Joins them with commas, on lines that start with `indent`.
std::string Wrapped(const std::vector<std::string>& items, const std::string& indent) {
  std::string lines;
  size_t column = kLineWidth;
  for (const std::string& item : items) {
    const std::string text = absl::StrCat(item, &item != &items.back() ? "," : "");
    const bool fits = column + 1 + CountLetters(text) <= kLineWidth;
    absl::StrAppend(&lines, fits ? " " : "\n" + indent, text);
    column = (fits ? column + 1 : indent.size()) + CountLetters(text);
  }
  return lines;
}

std::vector<std::string> LandmarkTexts(const v1::Detection& detection) {
  std::vector<std::string> texts;
  for (const v1::Landmark& point : detection.landmarks()) {
    texts.push_back(absl::StrFormat("(%.0f %.0f)", point.x(), point.y()));
  }
  return texts;
}

std::string DetectionRows(const v1::DetectResponse& response) {
  size_t width = CountLetters("label");
  for (const v1::Detection& detection : response.detections()) {
    width = std::max(width, CountLetters(Printable(detection.label())));
  }
  const auto pad = [width](const std::string& label) {
    return label + std::string(width - CountLetters(label), ' ');
  };
  std::string rows = absl::StrCat("  ", pad("label"), "  score  x_min  y_min  x_max  y_max\n");
  for (const v1::Detection& detection : response.detections()) {
    const v1::Box& box = detection.box();
    absl::StrAppendFormat(&rows, "  %s %6.2f %6.0f %6.0f %6.0f %6.0f%s\n",
                          pad(Printable(detection.label())), detection.score(), box.x_min(),
                          box.y_min(), box.x_max(), box.y_max(),
                          Wrapped(LandmarkTexts(detection), "    "));
  }
  return rows;
}

std::string StageList(const StageTimes& times) {
  std::vector<std::string> items(times.size());
  for (size_t stage = 0; stage < times.size(); ++stage)
    items[stage] = absl::StrFormat("%s %.1f", kStageNames[stage], times[stage]);
  return absl::StrJoin(items, ", ");
}

Json ResultJson(const v1::DetectResponse& response, std::chrono::nanoseconds latency) {
  Json json = {{"model", response.model()},
               {"image_width", response.image_width()},
               {"image_height", response.image_height()},
               {"detections", Json::array()},
               {"latency_ms", Round(Milliseconds(latency), 3)}};
  for (const v1::Detection& detection : response.detections()) {
    const v1::Box& box = detection.box();
    json["detections"].push_back({{"label", detection.label()},
                                  {"class_id", detection.class_id()},
                                  {"score", Round(detection.score(), 5)},
                                  {"box",
                                   {{"x_min", Round(box.x_min(), 2)},
                                    {"y_min", Round(box.y_min(), 2)},
                                    {"x_max", Round(box.x_max(), 2)},
                                    {"y_max", Round(box.y_max(), 2)}}}});
    for (const v1::Landmark& point : detection.landmarks()) {
      Json entry = {{"x", Round(point.x(), 2)}, {"y", Round(point.y(), 2)}};
      if (point.has_score()) entry["score"] = Round(point.score(), 5);
      json["detections"].back()["landmarks"].push_back(entry);
    }
  }
  const StageTimes times = StageMilliseconds(response.timing());
  for (size_t stage = 0; stage < times.size(); ++stage)
    json["timing_ms"][kStageNames[stage]] = Round(times[stage], 3);
  return json;
}

Json ErrorJson(absl::StatusCode code, const std::string& message) {
  return {{"code", absl::StatusCodeToString(code)}, {"message", message}};
}

Json HistogramJson(const load::Histogram& times) {
  if (times.count() == 0) return nullptr;
  Json json = {{"mean", Round(times.Mean(), 3)}};
  for (const int percent : {50, 90, 99})
    json[absl::StrCat("p", percent)] = Round(times.Percentile(percent), 3);
  json["max"] = Round(times.max(), 3);
  return json;
}

Json TallyJson(const load::Tally& tally) {
  return {{"seconds", Round(tally.seconds, 3)},
          {"requests", tally.Requests()},
          {"results", tally.latency.count()},
          {"skipped", tally.skipped},
          {"failed", tally.failed},
          {"throughput", Round(tally.Throughput(), 2)},
          {"latency_ms", HistogramJson(tally.latency)}};
}

Json StepJson(const load::Step& step) {
  const auto& [pattern, amount, fps] = step.load;
  Json json;
  if (pattern == load::Pattern::kClosedLoop) json["concurrency"] = std::lround(amount);
  if (pattern == load::Pattern::kOpenLoop) json["rate"] = amount;
  if (pattern == load::Pattern::kCameras) json = {{"cameras", std::lround(amount)}, {"fps", fps}};
  json.update(TallyJson(step.total));
  json["errors"] = Json::object();
  for (const auto& [code, errors] : step.errors)
    json["errors"][absl::StatusCodeToString(code)] = errors.count;
  for (size_t stage = 0; stage < step.stages.size(); ++stage)
    json["timing_ms"][kStageNames[stage]] = HistogramJson(step.stages[stage]);
  json["generator"] = {{"cores", Round(step.cores, 3)}, {"late_ms", HistogramJson(step.lateness)}};
  json["missed"] = step.misses;
  json["timeline"] = Json::array();
  for (const load::Tally& interval : step.timeline) json["timeline"].push_back(TallyJson(interval));
  return json;
}

}  // namespace

std::string ToTable(const FileResult& result) {
  const v1::DetectResponse& response = result.response;
  const int count = response.detections_size();
  std::string table =
      absl::StrFormat("%s (%dx%d): %d %s in %.1f ms\n", Printable(result.file),
                      response.image_width(), response.image_height(), count,
                      count == 1 ? "object" : "objects", Milliseconds(result.latency));
  if (count > 0) table += DetectionRows(response);
  absl::StrAppend(&table, "  ms: ", StageList(StageMilliseconds(response.timing())), "\n");
  if (!result.drawn.empty()) absl::StrAppend(&table, "  drawn: ", Printable(result.drawn), "\n");
  return table;
}

std::string ToJson(const FileResult& result) {
  Json json = {{"file", result.file}};
  json.update(ResultJson(result.response, result.latency));
  if (!result.drawn.empty()) json["drawn"] = result.drawn;
  return ToLine(json);
}

std::string ToJson(const std::string& file, const absl::Status& error) {
  return ToLine({{"file", file}, {"error", ErrorJson(error.code(), std::string(error.message()))}});
}

std::string ToJson(const FrameResult& result) {
  const v1::DetectStreamResponse& reply = result.reply;
  Json json = {
      {"source", result.source}, {"frame", result.sequence}, {"time", Round(result.seconds, 3)}};
  if (reply.has_result()) json.update(ResultJson(reply.result(), result.latency));
  if (reply.has_skipped()) json["skipped"] = reply.skipped().reason();
  if (reply.has_error()) {
    json["error"] =
        ErrorJson(static_cast<absl::StatusCode>(reply.error().code()), reply.error().message());
  }
  return ToLine(json);
}

std::string ToTable(const load::Step& step) {
  const load::Tally& total = step.total;
  std::string table = absl::StrFormat(
      "%s for %.5g s: %d requests, %.1f results/s, %d skipped, %d failed\n", Describe(step.load),
      Round(total.seconds, 2), total.Requests(), total.Throughput(), total.skipped, total.failed);
  if (const load::Histogram& latency = total.latency; latency.count() > 0) {
    StageTimes means;
    std::ranges::transform(step.stages, means.begin(), &load::Histogram::Mean);
    absl::StrAppendFormat(&table,
                          "  latency, ms: p50 %.1f, p90 %.1f, p99 %.1f, max %.1f\n"
                          "  server, mean ms: %s\n",
                          latency.Percentile(50), latency.Percentile(90), latency.Percentile(99),
                          latency.max(), StageList(means));
  }
  absl::StrAppendFormat(&table, "  generator: %.0f%% of a core", 100 * step.cores);
  if (step.lateness.count() > 0)
    absl::StrAppendFormat(&table, ", %.1f ms late at p99", step.lateness.Percentile(99));
  for (const auto& [code, errors] : step.errors) {
    absl::StrAppendFormat(&table, "\n  %d %s: %s", errors.count, absl::StatusCodeToString(code),
                          Printable(errors.first_message));
  }
  for (const std::string& miss : step.misses) absl::StrAppend(&table, "\n  missed: ", miss);
  return table + "\n";
}

std::string ToJson(const load::Run& run) {
  Json json = {{"server", run.server}, {"model", run.model}, {"passed", run.passed}};
  if (run.capacity) json["capacity"] = *run.capacity;
  for (const load::Step& step : run.steps) json["steps"].push_back(StepJson(step));
  return ToLine(json);
}

std::string ToTable(const v1::Model& model) {
  std::vector<std::string> labels;
  for (const std::string& label : model.labels()) labels.push_back(Printable(label));
  return absl::StrFormat("%s: %s, %dx%d, %s on %s, %d %s%s\n", Printable(model.name()),
                         Printable(model.family()), model.input_width(), model.input_height(),
                         Printable(model.precision()), Printable(model.device()), labels.size(),
                         labels.size() == 1 ? "label" : "labels", Wrapped(labels, "  "));
}

std::string ToJson(const v1::Model& model) {
  return ToLine({{"name", model.name()},
                 {"family", model.family()},
                 {"input_width", model.input_width()},
                 {"input_height", model.input_height()},
                 {"device", model.device()},
                 {"precision", model.precision()},
                 {"min_score", Round(model.defaults().min_score(), 5)},
                 {"max_overlap_iou", Round(model.defaults().max_overlap_iou(), 5)},
                 {"max_detections", model.defaults().max_detections()},
                 {"labels", model.labels()}});
}

std::string ToTable(const Evaluation& evaluation, bool per_category) {
  const coco::Dataset& dataset = evaluation.dataset;
  const auto row = [](coco::Percent value, const std::string& title) {
    return absl::StrFormat("  %5s  %s\n", value ? absl::StrFormat("%.1f", *value) : "-", title);
  };
  std::string table =
      absl::StrFormat("%s: %d boxes for %d objects in %d pictures\n", Printable(evaluation.model),
                      evaluation.detections, dataset.annotations.size(), dataset.images.size());
  for (const coco::Metric& metric : evaluation.metrics.summary)
    table += row(metric.value, metric.title);
  if (!per_category) return table;
  table += "AP by category:\n";
  for (size_t index = 0; index < dataset.categories.size(); ++index) {
    const coco::Percent ap = evaluation.metrics.category_ap[index];
    if (ap) table += row(ap, Printable(dataset.categories[index].name));
  }
  return table;
}

std::string ToJson(const Evaluation& evaluation) {
  const coco::Dataset& dataset = evaluation.dataset;
  Json json = {{"model", evaluation.model},
               {"images", dataset.images.size()},
               {"objects", dataset.annotations.size()},
               {"detections", evaluation.detections}};
  for (const coco::Metric& metric : evaluation.metrics.summary) {
    json[metric.key] = metric.value ? Json(Round(*metric.value, 4)) : Json();
  }
  for (size_t index = 0; index < dataset.categories.size(); ++index) {
    const coco::Percent ap = evaluation.metrics.category_ap[index];
    if (ap) json["category_ap"][dataset.categories[index].name] = Round(*ap, 4);
  }
  return ToLine(json);
}

std::string Printable(absl::string_view text) {
  std::string printable;
  for (size_t at = 0; at < text.size(); ++at) {
    // The controls U+0080 to U+009F take two bytes.
    const bool wide = text[at] == '\xc2' && at + 1 < text.size() && (text[at + 1] & 0xe0) == 0x80;
    if (wide || absl::ascii_iscntrl(text[at])) {
      at += wide ? 1 : 0;
      absl::StrAppendFormat(&printable, "\\x%02x", static_cast<uint8_t>(text[at]));
    } else {
      printable += text[at];
    }
  }
  return printable;
}

std::string ValidUtf8(const std::string& text) { return Json::parse(ToLine(text)); }

void PrintError(absl::string_view message) {
  std::cerr << "spotter: " << Printable(message) << "\n";
}

}  // namespace spotter::cli
