#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace spotter {

class Yaml;

// By class id.
using Labels = std::vector<std::string>;

// Each is empty unless it has that many classes. COCO's come as 80, or by its 91 category ids.
Labels CocoLabels(int64_t classes);
Labels FaceLabels(int64_t classes);

// class_0, class_1 and so on.
Labels NumberedLabels(int64_t classes);

// From a list, or from a map of class ids.
absl::StatusOr<Labels> ReadLabels(const Yaml& yaml);

// One label a line, with or without its id. A .yaml or .json file holds what ReadLabels takes, by
// itself or under `names` or `id2label`.
absl::StatusOr<Labels> ReadLabelFile(const std::filesystem::path& path);

}  // namespace spotter
