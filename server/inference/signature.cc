#include "server/inference/signature.h"

#include <bit>

#include <absl/strings/strip.h>

#include "kernels/status.h"
#include "server/core/quoted.h"

namespace spotter::server {
namespace {

constexpr char kPlatform[] = "spotter";
constexpr int64_t kAnySize = -1;

template <typename... Numbers>
void Append(std::string& raw, Numbers... numbers) {
  static_assert(std::endian::native == std::endian::little && ((sizeof numbers == 4) && ...));
  (raw.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
}

absl::StatusOr<std::string> FindName(const Api& api, const inference::ModelRequest& model) {
  SPOTTER_RETURN_IF_ERROR(CheckVersion(model.version()));
  return api.FindModel(model.name());
}

}  // namespace

std::vector<int64_t> Output::Shape(int64_t rows) const {
  if (columns == 0) return {rows};
  return {rows, columns};
}

const std::array<Output, 4>& Outputs() {
  using v1::Detection;
  static constexpr std::array<Output, 4> kOutputs = {{
      {"boxes", inference::TYPE_FP32, 4,
       [](const Detection& detection, std::string& raw) {
         const v1::Box& box = detection.box();
         Append(raw, box.x_min(), box.y_min(), box.x_max(), box.y_max());
       }},
      {"scores", inference::TYPE_FP32, 0,
       [](const Detection& detection, std::string& raw) { Append(raw, detection.score()); }},
      {"classes", inference::TYPE_INT32, 0,
       [](const Detection& detection, std::string& raw) { Append(raw, detection.class_id()); }},
      {"labels", inference::TYPE_STRING, 0,
       [](const Detection& detection, std::string& raw) {
         Append(raw, static_cast<uint32_t>(detection.label().size()));
         raw += detection.label();
       }},
  }};
  return kOutputs;
}

std::string NameOf(inference::DataType type) {
  if (type == inference::TYPE_STRING) return "BYTES";
  return std::string(absl::StripPrefix(inference::DataType_Name(type), "TYPE_"));
}

absl::Status CheckVersion(const std::string& version) {
  if (version.empty() || version == kModelVersion) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("unknown version ", Quoted(version), "; a model has only ", kModelVersion));
}

absl::StatusOr<inference::ModelMetadataResponse> MetadataOf(const Api& api,
                                                            const inference::ModelRequest& model) {
  inference::ModelMetadataResponse metadata;
  SPOTTER_ASSIGN_OR_RETURN(*metadata.mutable_name(), FindName(api, model));
  metadata.add_versions(std::string(kModelVersion));
  metadata.set_platform(kPlatform);
  inference::TensorMetadata& input = *metadata.add_inputs();
  input.set_name(kInputName);
  input.set_datatype(NameOf(inference::TYPE_STRING));
  input.add_shape(1);
  for (const Output& output : Outputs()) {
    inference::TensorMetadata& tensor = *metadata.add_outputs();
    tensor.set_name(output.name);
    tensor.set_datatype(NameOf(output.type));
    for (const int64_t size : output.Shape(kAnySize)) tensor.add_shape(size);
  }
  return metadata;
}

absl::StatusOr<inference::ModelConfigResponse> ConfigOf(const Api& api,
                                                        const inference::ModelRequest& model) {
  inference::ModelConfigResponse response;
  inference::ModelConfig& config = *response.mutable_config();
  SPOTTER_ASSIGN_OR_RETURN(*config.mutable_name(), FindName(api, model));
  config.set_platform(kPlatform);
  inference::ModelInput& input = *config.add_input();
  input.set_name(kInputName);
  input.set_data_type(inference::TYPE_STRING);
  input.add_dims(1);
  for (const Output& output : Outputs()) {
    inference::ModelOutput& tensor = *config.add_output();
    tensor.set_name(output.name);
    tensor.set_data_type(output.type);
    for (const int64_t size : output.Shape(kAnySize)) tensor.add_dims(size);
  }
  return response;
}

}  // namespace spotter::server
