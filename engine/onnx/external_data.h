#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "engine/graph/host_tensor.h"

namespace spotter {

// Reads the tensors that a model keeps in files beside it. A model must not be able to read any
// other file, so a location that leads out of its folder is refused, through links too.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  // `entries` are the tensor's location, offset and length. The shape must have passed CheckShape.
  absl::StatusOr<HostTensor> Read(std::map<std::string, std::string>& entries, DataType type,
                                  const Shape& shape);

  // Those read so far, as the model names them: links are not followed.
  const std::set<std::filesystem::path>& files() const { return files_; }

 private:
  absl::StatusOr<std::filesystem::path> Locate(const std::string& location) const;

  std::filesystem::path model_;
  std::set<std::filesystem::path> files_;
  int64_t bytes_read_ = 0;
};

}  // namespace spotter
