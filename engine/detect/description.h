#pragma once

// What a person can state about a model. docs/descriptions.md gives the YAML form, which is stored
// in users' files and models: a key may be added, but none may go or change its meaning.

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/detect/box_coding.h"
#include "engine/detect/canvas.h"
#include "engine/detect/labels.h"

namespace spotter {

// In input pixels.
struct AnchorSize {
  float width;
  float height;
};
// Those of each cell, for each stride.
using Anchors = std::vector<std::vector<AnchorSize>>;

enum class DistanceUnit { kPixels, kStrides };

// How outputs are read. Each family uses only some of these.
struct HeadSettings {
  std::optional<Strides> strides;
  std::optional<Anchors> anchors;
  std::optional<std::array<float, 2>> variances;
  std::optional<float> cell_centre;
  std::optional<BoxCoding> boxes;
  std::optional<DistanceUnit> distances;
};

// What is not set is left to the model's metadata, and then to its family.
struct Description {
  // Takes from `weaker` whatever is not set here.
  void FillFrom(const Description& weaker);

  // Says where `key` was set.
  template <typename... Pieces>
  absl::Status Error(const std::string& key, const Pieces&... pieces) const {
    return Invalid(places.at(key), ": ", pieces...);
  }

  std::optional<std::string> name;
  std::optional<std::filesystem::path> file;
  std::optional<std::string> family;
  std::optional<std::string> head;
  std::optional<Labels> labels;

  std::optional<Extent> size;
  std::optional<Fit> fit;
  std::optional<float> padding;
  std::optional<bool> bgr;
  std::optional<std::array<float, 3>> mean;
  std::optional<std::array<float, 3>> scale;

  HeadSettings settings;
  DetectOptions thresholds;

  // For each key that is set, such as "parts.yaml:4: mean".
  std::map<std::string, std::string> places;
  // The description and label files that it was read from.
  std::set<std::filesystem::path> sources;
};

struct Config {
  std::vector<Description> models;
  bool is_list = false;  // Otherwise there is one model, which need not name its file.
};

// Paths in the file are relative to its folder.
absl::StatusOr<Config> ReadConfig(const std::filesystem::path& path);

// A description that a model carries. It can name no file.
absl::StatusOr<Description> ParseEmbeddedDescription(const std::string& text,
                                                     const std::string& source);

}  // namespace spotter
