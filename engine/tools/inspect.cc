#include <malloc.h>

#include <algorithm>
#include <iostream>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "engine/detect/text.h"
#include "engine/device/placement.h"
#include "engine/onnx/file.h"
#include "engine/tools/commands.h"
#include "engine/tools/file_facts.h"
#include "engine/tools/report.h"
#include "engine/tools/workload.h"

namespace spotter::tools {
namespace {

constexpr int kTitleWidth = 16;
constexpr size_t kLineWidth = 100;

// The same findings, for people and for programs.
struct Report {
  // Wraps `text` between words.
  void AddRow(absl::string_view title, absl::string_view text) {
    std::string line = absl::StrFormat("%-*s", kTitleWidth - 1, title);
    const std::vector<std::string> words = absl::StrSplit(Printable(text), ' ');
    for (const std::string& word : words) {
      if (line.size() >= kTitleWidth && line.size() + word.size() >= kLineWidth) {
        table += std::exchange(line, std::string(kTitleWidth - 1, ' ')) + "\n";
      }
      absl::StrAppend(&line, " ", word);
    }
    table += line + "\n";
  }

  std::string table;
  Json json = Json::object();
};

std::string WithCounts(const std::map<std::string, int>& operators) {
  return absl::StrJoin(operators, ", ", [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " ", entry.first);
  });
}

void AddTensors(const std::string& kind, const std::vector<FileFacts::Tensor>& tensors,
                Report& report) {
  Json list = Json::array();
  for (const auto& [name, type, shape] : tensors) {
    report.AddRow(kind, absl::StrCat(name, ": ", type, " ", shape));
    list.push_back({{"name", name}, {"type", type}, {"shape", shape}});
  }
  report.json[kind + "s"] = std::move(list);
}

absl::Status AddFile(const std::filesystem::path& path, Report& report) {
  SPOTTER_ASSIGN_OR_RETURN(const std::string bytes, ReadOnnxFile(path));
  SPOTTER_ASSIGN_OR_RETURN(const FileFacts facts, ReadFacts(bytes));
  const std::map<std::string, int> unsupported = UnsupportedOperators(bytes);
  report.json = {{"file", path},
                 {"bytes", bytes.size()},
                 {"opset", facts.opset},
                 {"producer", facts.producer},
                 {"metadata_keys", facts.metadata_keys},
                 {"parameters", facts.parameters},
                 {"operators", facts.operators},
                 {"unsupported_operators", unsupported}};
  report.AddRow("file", absl::StrFormat("%s: %.1f MB, %.2f M parameters, opset %d%s", path.string(),
                                        bytes.size() / 1e6, facts.parameters / 1e6, facts.opset,
                                        facts.producer.empty() ? "" : ", from " + facts.producer));
  if (!facts.metadata_keys.empty())
    report.AddRow("metadata", absl::StrJoin(facts.metadata_keys, ", "));
  AddTensors("input", facts.inputs, report);
  AddTensors("output", facts.outputs, report);
  report.AddRow("operators", WithCounts(facts.operators));
  report.AddRow("unsupported", unsupported.empty() ? "none" : WithCounts(unsupported));
  return absl::OkStatus();
}

int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

absl::Status AddCost(const DetectorOptions& model, Report& report) {
  // Packing changes the size of the weights, and Winograd's transform multiplies it.
  const int64_t heap_before = HeapBytes();
  SPOTTER_ASSIGN_OR_RETURN(const auto network, LoadNetwork(model));
  const int64_t weight_bytes = HeapBytes() - heap_before;
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<TensorDesc> inputs, FullInputs(*network, model));
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, network->PlanFor(inputs));
  const Macs macs(*plan);
  const Shape shape = inputs.empty() ? Shape() : inputs[0].shape;
  int64_t tensor_bytes = plan->arena_bytes();
  for (const TensorDesc& input : inputs) tensor_bytes += ByteSize(input);
  report.AddRow("work",
                absl::StrFormat("%.2f GMAC at %s, %s", macs.all / 1e9, ToString(shape),
                                macs.int8 == 0 ? absl::StrCat("in ", network->precision())
                                               : absl::StrFormat("%.0f%% of it in int8",
                                                                 100.0 * macs.int8 / macs.all)));
  report.AddRow("memory",
                absl::StrFormat("%.1f MB of weights, and %.1f MB of tensors for each thread",
                                weight_bytes / 1e6, tensor_bytes / 1e6));
  report.json.update({{"input_shape", shape},
                      {"precision", std::string(network->precision())},
                      {"macs", macs.all},
                      {"int8_macs", macs.int8},
                      {"weight_bytes", weight_bytes},
                      {"tensor_bytes", tensor_bytes}});
  return absl::OkStatus();
}

absl::Status AddPlacement(const DetectorOptions& model, Report& report) {
  SPOTTER_ASSIGN_OR_RETURN(const auto network, LoadNetwork(model, Target::kDevice));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<TensorDesc> inputs, FullInputs(*network, model));
  SPOTTER_ASSIGN_OR_RETURN(const auto plan, network->PlanFor(inputs));
  const std::vector<bool> on_device = device::PlaceSteps(*plan);
  std::map<std::string, int> on_cpu;
  for (size_t i = 0; i < on_device.size(); ++i) {
    if (!on_device[i]) ++on_cpu[plan->steps()[i].op];
  }
  const bool has_tail = !std::ranges::all_of(plan->outputs(), &TensorDesc::described);
  std::string text =
      absl::StrCat(std::ranges::count(on_device, true), " of ", on_device.size(), " steps");
  if (!on_cpu.empty()) absl::StrAppend(&text, "; on the CPU: ", WithCounts(on_cpu));
  if (has_tail) text += "; the nodes whose shapes depend on the data run on the CPU";
  report.AddRow("opencl", text);
  report.json["opencl"] = {
      {"steps", on_device.size()}, {"steps_on_cpu", on_cpu}, {"ends_on_cpu", has_tail}};
  return absl::OkStatus();
}

absl::Status AddDetector(const DetectorOptions& model, Report& report) {
  SPOTTER_ASSIGN_OR_RETURN(const auto detector, Detector::Load(model));
  const ModelInfo& info = detector->info();
  const Thresholds& thresholds = info.thresholds;
  report.AddRow("family", absl::StrCat(info.family, ": ", info.family_reason));
  report.AddRow("pre-processing", info.preprocessing);
  report.AddRow("thresholds", absl::StrCat("score ", thresholds.min_score, ", overlap ",
                                           thresholds.max_overlap_iou, ", ",
                                           thresholds.max_detections, " boxes"));
  if (info.landmarks > 0) report.AddRow("landmarks", absl::StrCat(info.landmarks));
  report.AddRow("labels", absl::StrCat(info.labels.size(), ", ", info.labels_source, ": ",
                                       absl::StrJoin(info.labels, ", ")));
  report.json.update({{"family", info.family},
                      {"family_reason", info.family_reason},
                      {"input_width", info.input_width},
                      {"input_height", info.input_height},
                      {"preprocessing", info.preprocessing},
                      {"landmarks", info.landmarks},
                      {"labels", info.labels},
                      {"labels_source", info.labels_source}});
  return absl::OkStatus();
}

}  // namespace

absl::Status Inspect(const DetectorOptions& model, const InspectOptions& options) {
  Report report;
  SPOTTER_RETURN_IF_ERROR(Within(model.model.string(), AddFile(model.model, report)));
  absl::Status cost = AddCost(model, report);
  if (cost.ok()) cost = AddPlacement(model, report);
  absl::Status status = AddDetector(model, report);
  status.Update(cost);
  if (!status.ok()) report.json["error"] = std::string(status.message());
  if (options.json) {
    PrintJson(report.json);
  } else {
    std::cout << report.table << std::flush;
  }
  return status;
}

}  // namespace spotter::tools
