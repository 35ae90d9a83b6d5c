#pragma once

#include <filesystem>
#include <string>

#include <absl/status/statusor.h>

namespace spotter {

// The bytes of a model or tensor file, which protobuf limits to 2 GiB.
absl::StatusOr<std::string> ReadOnnxFile(const std::filesystem::path& path);

}  // namespace spotter
