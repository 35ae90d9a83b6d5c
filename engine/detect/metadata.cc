#include "engine/detect/metadata.h"

#include <algorithm>

#include "engine/detect/yaml.h"

namespace spotter {
namespace {

std::string SourceOf(const std::string& key) { return "metadata \"" + key + "\""; }

// Python prints its lists and dictionaries as YAML.
absl::StatusOr<Yaml> ParseEntry(const Graph& graph, const std::string& key) {
  return Yaml::Parse(MetadataEntry(graph, key), SourceOf(key));
}

absl::StatusOr<Labels> ReadNames(const Graph& graph) {
  SPOTTER_ASSIGN_OR_RETURN(const Yaml names, ParseEntry(graph, "names"));
  return ReadLabels(names);
}

}  // namespace

std::string MetadataEntry(const Graph& graph, const std::string& key) {
  const auto entry = graph.metadata.find(key);
  return entry == graph.metadata.end() ? "" : entry->second;
}

absl::StatusOr<std::array<int64_t, 2>> MetadataPair(const Graph& graph, const std::string& key) {
  SPOTTER_ASSIGN_OR_RETURN(const Yaml yaml, ParseEntry(graph, key));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> items, yaml.Items());
  if (items.size() != 2) return yaml.Error("expected two numbers");
  std::array<int64_t, 2> pair;
  for (size_t i = 0; i < pair.size(); ++i) {
    SPOTTER_ASSIGN_OR_RETURN(pair[i], items[i].Integer(1, kMaxInputSide));
  }
  return pair;
}

absl::Status FillFromMetadata(const Graph& graph, Description& description) {
  if (const std::string text = MetadataEntry(graph, "spotter"); !text.empty()) {
    SPOTTER_ASSIGN_OR_RETURN(const Description embedded,
                             ParseEmbeddedDescription(text, SourceOf("spotter")));
    description.FillFrom(embedded);
  }
  if (!description.labels && !MetadataEntry(graph, "names").empty()) {
    const absl::StatusOr<Labels> labels = ReadNames(graph);
    if (!labels.ok()) return Invalid(labels.status().message(), "; give the labels with --labels");
    description.labels = *labels;
    description.places["labels"] = SourceOf("names");
  }
  // Where the graph fixes the size, a tool may have changed it and left the metadata.
  const auto has_free_sides = [](const GraphInput& input) {
    return input.shape.size() == 4 &&
           std::count(input.shape.begin() + 1, input.shape.end(), kFreeExtent) >= 2;
  };
  if (!description.size && !MetadataEntry(graph, "imgsz").empty() &&
      std::ranges::any_of(graph.inputs, has_free_sides)) {
    const auto size = MetadataPair(graph, "imgsz");
    if (!size.ok()) return Invalid(size.status().message(), "; give the size with --config");
    description.size = {(*size)[0], (*size)[1]};
    description.places["size"] = SourceOf("imgsz");
  }
  return absl::OkStatus();
}

}  // namespace spotter
