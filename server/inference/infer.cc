#include "server/inference/infer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <absl/algorithm/container.h>

#include "kernels/status.h"
#include "server/core/quoted.h"
#include "server/inference/signature.h"

namespace spotter::server {
namespace {

using inference::InferParameter;
using inference::ModelInferRequest;

// It is sent back, and a reply that waits for its reader holds no place in the queue.
constexpr size_t kMaxIdBytes = 1024;

// Clients add these by themselves, and none changes what a picture shows.
bool IsHarmless(const std::string& parameter) {
  constexpr std::array kNames = {
      "binary_data", "binary_data_output", "binary_data_size", "content_type",   "headers",
      "priority",    "sequence_end",       "sequence_id",      "sequence_start", "timeout"};
  return parameter.starts_with("triton_") || absl::c_linear_search(kNames, parameter);
}

// Such as shared memory, or classification.
template <typename Tensor>
absl::Status RefuseParameters(const Tensor& tensor) {
  for (const auto& entry : tensor.parameters()) {
    if (IsHarmless(entry.first)) continue;
    return Unsupported(tensor.name(), ": the parameter ", Quoted(entry.first), " is not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> FileOf(const ModelInferRequest& request) {
  if (request.inputs_size() != 1 || request.inputs(0).name() != kInputName)
    return Invalid("the model takes one input, named \"", kInputName, "\"");
  const inference::InferTensor& input = request.inputs(0);
  if (input.datatype() != NameOf(inference::TYPE_STRING) || input.shape_size() != 1 ||
      input.shape(0) != 1) {
    return Invalid(kInputName, " must be BYTES of shape [1]: one JPEG, PNG or WebP file");
  }
  SPOTTER_RETURN_IF_ERROR(RefuseParameters(input));
  const auto& typed = input.contents().bytes_contents();
  if (typed.size() + request.raw_input_contents_size() != 1)
    return Invalid(kInputName, " needs one entry, in raw_input_contents or in bytes_contents");
  if (!typed.empty()) return typed[0];

  const absl::string_view raw = request.raw_input_contents(0);
  uint32_t length = 0;
  std::memcpy(&length, raw.data(), std::min(raw.size(), sizeof length));
  if (raw.size() != sizeof length + length)
    return Invalid("raw BYTES must start with the file's length, in four bytes, little-endian");
  return raw.substr(sizeof length);
}

absl::StatusOr<double> NumberOf(const std::string& name, const InferParameter& value) {
  if (value.has_double_param()) return value.double_param();
  if (value.has_int64_param()) return static_cast<double>(value.int64_param());
  if (value.has_uint64_param()) return static_cast<double>(value.uint64_param());
  return Invalid(name, " must be a number");
}

absl::Status SetOption(const std::string& name, const InferParameter& value,
                       v1::DetectOptions& options) {
  if (name == "min_score") {
    SPOTTER_ASSIGN_OR_RETURN(const double score, NumberOf(name, value));
    options.set_min_score(static_cast<float>(score));
  } else if (name == "max_overlap_iou") {
    SPOTTER_ASSIGN_OR_RETURN(const double overlap, NumberOf(name, value));
    options.set_max_overlap_iou(static_cast<float>(overlap));
  } else if (name == "max_detections") {
    SPOTTER_ASSIGN_OR_RETURN(const double count, NumberOf(name, value));
    if (count < 1 || count != std::floor(count))
      return Invalid(name, " is ", count, ", but must be a whole number, 1 or more");
    options.set_max_detections(static_cast<uint32_t>(std::min<double>(count, UINT32_MAX)));
  } else if (!IsHarmless(name)) {
    return Invalid("unknown parameter ", Quoted(name),
                   "; there are min_score, max_overlap_iou and max_detections");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<const Output*>> OutputsOf(const ModelInferRequest& request) {
  std::vector<const Output*> outputs;
  for (const inference::RequestedOutput& wanted : request.outputs()) {
    const Output* output = std::ranges::find(Outputs(), wanted.name(), &Output::name);
    if (output == Outputs().end()) {
      return Invalid("unknown output ", Quoted(wanted.name()),
                     "; there are boxes, scores, classes and labels");
    }
    if (absl::c_linear_search(outputs, output)) return Invalid(output->name, " is asked for twice");
    SPOTTER_RETURN_IF_ERROR(RefuseParameters(wanted));
    outputs.push_back(output);
  }
  if (outputs.empty()) {
    for (const Output& output : Outputs()) outputs.push_back(&output);
  }
  return outputs;
}

}  // namespace

absl::StatusOr<inference::ModelInferResponse> Infer(const Api& api,
                                                    const ModelInferRequest& request,
                                                    const Scheduler::Turn& turn) {
  if (request.id().size() > kMaxIdBytes)
    return Invalid("id is over the limit of ", kMaxIdBytes, " bytes");
  SPOTTER_RETURN_IF_ERROR(CheckVersion(request.model_version()));
  SPOTTER_ASSIGN_OR_RETURN(const absl::string_view file, FileOf(request));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<const Output*> outputs, OutputsOf(request));
  v1::DetectRequest settings;
  settings.set_model(request.model_name());
  for (const auto& entry : request.parameters())
    SPOTTER_RETURN_IF_ERROR(SetOption(entry.first, entry.second, *settings.mutable_options()));
  SPOTTER_ASSIGN_OR_RETURN(const v1::DetectResponse found,
                           api.DetectAndCount(settings, turn, file));

  inference::ModelInferResponse response;
  response.set_model_name(found.model());
  response.set_model_version(kModelVersion);
  response.set_id(request.id());
  for (const Output* output : outputs) {
    inference::InferTensor& tensor = *response.add_outputs();
    tensor.set_name(output->name);
    tensor.set_datatype(NameOf(output->type));
    for (const int64_t size : output->Shape(found.detections_size())) tensor.add_shape(size);
    // Triton's clients read only raw contents, and count on an entry even if it is empty.
    std::string& raw = *response.add_raw_output_contents();
    for (const v1::Detection& detection : found.detections()) output->append_row(detection, raw);
  }
  return response;
}

}  // namespace spotter::server
