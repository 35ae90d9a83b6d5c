#include "engine/detect/description.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "engine/detect/text.h"
#include "engine/detect/yaml.h"
#include "engine/graph/graph.h"

namespace spotter {
namespace {

constexpr int64_t kVersion = 1;
constexpr float kSmallest = 1e-6f;
constexpr float kLargest = 1e6f;
constexpr size_t kMaxListLength = 16;
constexpr size_t kMaxModels = 256;

// Where a description's paths begin. Absent for one inside a model.
using Folder = std::optional<std::filesystem::path>;

template <typename T>
struct Choice {
  absl::string_view word;
  T value;
};

template <typename T, size_t N>
absl::StatusOr<T> Choose(const Yaml& yaml, const Choice<T> (&choices)[N]) {
  SPOTTER_ASSIGN_OR_RETURN(const std::string text, yaml.Text());
  // Either spelling of "centre" will do.
  std::string word = absl::AsciiStrToLower(text);
  if (word.starts_with("center")) word = word == "centered" ? "centred" : "centre" + word.substr(6);
  std::vector<absl::string_view> words;
  for (const Choice<T>& choice : choices) {
    if (choice.word == word) return choice.value;
    words.push_back(choice.word);
  }
  return yaml.Error("expected one of ", absl::StrJoin(words, ", "), ", but found ", Quoted(text));
}

template <typename T, typename Read>
absl::StatusOr<std::vector<T>> ListOf(const Yaml& yaml, Read read) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> items, yaml.Items());
  if (items.size() > kMaxListLength) return yaml.Error("the list is longer than ", kMaxListLength);
  std::vector<T> values;
  for (const Yaml& item : items) {
    SPOTTER_ASSIGN_OR_RETURN(values.emplace_back(), read(item));
  }
  return values;
}

// A list of N, or one number for them all.
template <size_t N>
absl::StatusOr<std::array<float, N>> Numbers(const Yaml& yaml, float least, float most) {
  const auto read = [&](const Yaml& item) { return item.Number(least, most); };
  std::array<float, N> numbers{};
  if (!yaml.is_list()) {
    SPOTTER_ASSIGN_OR_RETURN(const float number, read(yaml));
    numbers.fill(number);
    return numbers;
  }
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<float> list, ListOf<float>(yaml, read));
  if (list.size() != N) return yaml.Error("expected ", N, " numbers, but found ", list.size());
  std::ranges::copy(list, numbers.begin());
  return numbers;
}

absl::StatusOr<std::filesystem::path> ReadPath(const Yaml& yaml, const Folder& folder) {
  if (!folder) return yaml.Error("a description inside a model cannot name a file");
  SPOTTER_ASSIGN_OR_RETURN(const std::string path, yaml.Text());
  if (path.empty()) return yaml.Error("the value is missing");
  return *folder / path;
}

absl::StatusOr<Labels> ReadLabelsOrFile(const Yaml& yaml, const Folder& folder,
                                        Description& model) {
  if (yaml.is_list() || yaml.is_map()) return ReadLabels(yaml);
  SPOTTER_ASSIGN_OR_RETURN(const std::filesystem::path path, ReadPath(yaml, folder));
  model.sources.insert(path);
  absl::StatusOr<Labels> labels = ReadLabelFile(path);
  SPOTTER_RETURN_IF_ERROR(Within(yaml.place(), labels.status()));
  return labels;
}

absl::StatusOr<Extent> ReadSize(const Yaml& yaml) {
  // A list is refused: half of the field writes the height first.
  constexpr char kExpected[] = "expected one number, or {width: W, height: H}";
  if (yaml.is_list()) return yaml.Error(kExpected);
  if (!yaml.is_map()) {
    SPOTTER_ASSIGN_OR_RETURN(const int64_t side, yaml.Integer(1, kMaxInputSide));
    return Extent{side, side};
  }
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> entries, yaml.Entries());
  Extent size;
  for (const Yaml& entry : entries) {
    if (entries.size() != 2 || (entry.key() != "width" && entry.key() != "height"))
      return yaml.Error(kExpected);
    int64_t& side = entry.key() == "width" ? size.width : size.height;
    SPOTTER_ASSIGN_OR_RETURN(side, entry.Integer(1, kMaxInputSide));
  }
  return size;
}

absl::StatusOr<std::array<float, 3>> ReadMean(const Yaml& yaml) {
  SPOTTER_ASSIGN_OR_RETURN(const auto mean, Numbers<3>(yaml, -kLargest, kLargest));
  if (std::ranges::all_of(mean, [](float level) { return level > 0 && level < 1; }))
    return yaml.Error("pixels run from 0 to 255 here, so multiply mean and std by 255");
  return mean;
}

absl::StatusOr<std::array<float, 3>> ReadInverse(const Yaml& yaml) {
  SPOTTER_ASSIGN_OR_RETURN(auto numbers, Numbers<3>(yaml, kSmallest, kLargest));
  if (std::ranges::all_of(numbers, [](float level) { return level < 1; }))
    return yaml.Error("pixels run from 0 to 255 here, so multiply mean and std by 255");
  for (float& number : numbers) number = 1 / number;
  return numbers;
}

absl::StatusOr<Strides> ReadStrides(const Yaml& yaml) {
  return ListOf<int64_t>(yaml, [](const Yaml& item) { return item.Integer(1, kMaxInputSide); });
}

absl::StatusOr<Anchors> ReadAnchors(const Yaml& yaml) {
  const auto read_anchor = [](const Yaml& anchor) -> absl::StatusOr<AnchorSize> {
    SPOTTER_ASSIGN_OR_RETURN(const auto sides, Numbers<2>(anchor, kSmallest, kLargest));
    return AnchorSize{sides[0], sides[1]};
  };
  return ListOf<std::vector<AnchorSize>>(
      yaml, [&](const Yaml& level) { return ListOf<AnchorSize>(level, read_anchor); });
}

template <typename T>
absl::Status Set(std::optional<T>& setting, absl::StatusOr<T> value) {
  SPOTTER_ASSIGN_OR_RETURN(setting, std::move(value));
  return absl::OkStatus();
}

absl::Status ReadThresholds(const Yaml& yaml, DetectOptions& thresholds) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> entries, yaml.Entries());
  const auto read = [&](const Yaml& entry) {
    const std::string& key = entry.key();
    if (key == "min_score") return Set(thresholds.min_score, entry.Number(0, 1));
    if (key == "max_overlap_iou") return Set(thresholds.max_overlap_iou, entry.Number(0, 1));
    if (key == "max_detections") return Set(thresholds.max_detections, entry.Integer(1, INT32_MAX));
    return entry.Error("unknown key; thresholds has min_score, max_overlap_iou and max_detections");
  };
  for (const Yaml& entry : entries) SPOTTER_RETURN_IF_ERROR(read(entry));
  return absl::OkStatus();
}

absl::Status ReadEntry(const Yaml& entry, const Folder& folder, Description& model) {
  static constexpr Choice<Fit> kFits[] = {{"corner", Fit::kCorner},
                                          {"centred", Fit::kCentred},
                                          {"stretched", Fit::kStretched},
                                          {"unpadded", Fit::kUnpadded}};
  static constexpr Choice<bool> kChannels[] = {{"rgb", false}, {"bgr", true}};
  static constexpr Choice<BoxCoding> kBoxes[] = {{"centre_pixels", BoxCoding::kCentrePixels},
                                                 {"centre_fractions", BoxCoding::kCentreFractions},
                                                 {"corner_pixels", BoxCoding::kCornerPixels},
                                                 {"corner_fractions", BoxCoding::kCornerFractions}};
  static constexpr Choice<DistanceUnit> kUnits[] = {{"pixels", DistanceUnit::kPixels},
                                                    {"strides", DistanceUnit::kStrides}};
  const std::string& key = entry.key();
  HeadSettings& head = model.settings;
  if (key == "name") return Set(model.name, entry.Name());
  if (key == "file") return Set(model.file, ReadPath(entry, folder));
  if (key == "family") return Set(model.family, entry.Name());
  if (key == "labels") return Set(model.labels, ReadLabelsOrFile(entry, folder, model));
  if (key == "size") return Set(model.size, ReadSize(entry));
  if (key == "fit") return Set(model.fit, Choose(entry, kFits));
  if (key == "padding") return Set(model.padding, entry.Number(0, 255));
  if (key == "channels") return Set(model.bgr, Choose(entry, kChannels));
  if (key == "mean") return Set(model.mean, ReadMean(entry));
  if (key == "std" || key == "scale") {
    if (model.scale) return entry.Error("give std or scale, not both");
    return Set(model.scale,
               key == "std" ? ReadInverse(entry) : Numbers<3>(entry, kSmallest, kLargest));
  }
  if (key == "head") return Set(model.head, entry.Name());
  if (key == "strides") return Set(head.strides, ReadStrides(entry));
  if (key == "anchors") return Set(head.anchors, ReadAnchors(entry));
  if (key == "variances") return Set(head.variances, Numbers<2>(entry, kSmallest, kLargest));
  if (key == "cell_centre") return Set(head.cell_centre, entry.Number(0, 1));
  if (key == "boxes") return Set(head.boxes, Choose(entry, kBoxes));
  if (key == "distances") return Set(head.distances, Choose(entry, kUnits));
  if (key == "thresholds") return ReadThresholds(entry, model.thresholds);
  return entry.Error(
      "unknown key; a model has name, file, family, labels, size, fit, padding, channels, mean, "
      "std, scale, head, strides, anchors, variances, cell_centre, boxes, distances and "
      "thresholds");
}

absl::StatusOr<Description> ReadModel(const std::vector<Yaml>& entries, const Folder& folder) {
  Description model;
  for (const Yaml& entry : entries) {
    SPOTTER_RETURN_IF_ERROR(ReadEntry(entry, folder, model));
    model.places[entry.key() == "std" ? "scale" : entry.key()] = entry.place();
  }
  return model;
}

// Those but `version`. That is checked first, since a later one may have keys unknown here.
absl::StatusOr<std::vector<Yaml>> TopEntries(const std::string& text, const std::string& source) {
  SPOTTER_ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Parse(text, source));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> entries, yaml.Entries());
  std::vector<Yaml> others;
  for (const Yaml& entry : entries) {
    if (entry.key() != "version") {
      others.push_back(entry);
    } else if (const auto version = entry.Integer(kVersion, kVersion); !version.ok()) {
      return entry.Error("this release of Spotter reads only version ", kVersion);
    }
  }
  return others;
}

}  // namespace

void Description::FillFrom(const Description& weaker) {
  const auto fill = [](auto& own, const auto& other, auto... members) {
    ((own.*members = own.*members ? own.*members : other.*members), ...);
  };
  fill(*this, weaker, &Description::name, &Description::file, &Description::family,
       &Description::head, &Description::labels, &Description::size, &Description::fit,
       &Description::padding, &Description::bgr, &Description::mean, &Description::scale);
  fill(settings, weaker.settings, &HeadSettings::strides, &HeadSettings::anchors,
       &HeadSettings::variances, &HeadSettings::cell_centre, &HeadSettings::boxes,
       &HeadSettings::distances);
  fill(thresholds, weaker.thresholds, &DetectOptions::min_score, &DetectOptions::max_overlap_iou,
       &DetectOptions::max_detections);
  places.insert_range(weaker.places);
  sources.insert_range(weaker.sources);
}

absl::StatusOr<Config> ReadConfig(const std::filesystem::path& path) {
  SPOTTER_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> top, TopEntries(text, Printable(path.string())));
  const auto list = std::ranges::find(top, "models", &Yaml::key);
  Config config = {.is_list = list != top.end()};
  if (!config.is_list) {
    SPOTTER_ASSIGN_OR_RETURN(config.models.emplace_back(), ReadModel(top, path.parent_path()));
    return config;
  }
  if (top.size() > 1) {
    return top[list == top.begin() ? 1 : 0].Error(
        "unknown key beside models; a setting belongs to one of the models");
  }
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> items, list->Items());
  if (items.size() > kMaxModels) return list->Error("there are more than ", kMaxModels);
  for (const Yaml& item : items) {
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> entries, item.Entries());
    SPOTTER_ASSIGN_OR_RETURN(config.models.emplace_back(), ReadModel(entries, path.parent_path()));
    if (!config.models.back().file) return item.Error("this model has no file");
  }
  return config;
}

absl::StatusOr<Description> ParseEmbeddedDescription(const std::string& text,
                                                     const std::string& source) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> top, TopEntries(text, source));
  return ReadModel(top, std::nullopt);
}

}  // namespace spotter
