#pragma once

#include "engine/detect/description.h"
#include "engine/graph/graph.h"

namespace spotter {

// Empty if the model has no such entry.
std::string MetadataEntry(const Graph& graph, const std::string& key);

// Fills in what the model says of itself: the description in its entry `spotter`, and then the
// `names` and `imgsz` that Ultralytics' exporter writes.
absl::Status FillFromMetadata(const Graph& graph, Description& description);

// Of an entry such as "[17, 3]".
absl::StatusOr<std::array<int64_t, 2>> MetadataPair(const Graph& graph, const std::string& key);

}  // namespace spotter
