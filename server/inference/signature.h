#pragma once

// Every model as the Open Inference Protocol shows it: a picture file in, and its boxes out.

#include <array>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "inference/inference.pb.h"
#include "server/core/api.h"

namespace spotter::server {

inline constexpr char kInputName[] = "image";
// Spotter's models have no versions, but clients expect a number.
inline constexpr char kModelVersion[] = "1";

// A tensor with a row for each detection.
struct Output {
  const char* name;
  inference::DataType type;
  int columns;  // 0 if it has one dimension.
  void (*append_row)(const v1::Detection& detection, std::string& raw);

  std::vector<int64_t> Shape(int64_t rows) const;
};

const std::array<Output, 4>& Outputs();

// As metadata and tensors spell it.
std::string NameOf(inference::DataType type);

// These fail with NotFound.
absl::Status CheckVersion(const std::string& version);
absl::StatusOr<inference::ModelMetadataResponse> MetadataOf(const Api& api,
                                                            const inference::ModelRequest& model);
absl::StatusOr<inference::ModelConfigResponse> ConfigOf(const Api& api,
                                                        const inference::ModelRequest& model);

}  // namespace spotter::server
