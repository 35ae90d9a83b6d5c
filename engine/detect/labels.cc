#include "engine/detect/labels.h"

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "engine/detect/text.h"
#include "engine/detect/yaml.h"
#include "engine/graph/graph.h"

namespace spotter {
namespace {

constexpr char kCoco[] =
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop "
    "sign,parking "
    "meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,"
    "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball "
    "glove,skateboard,surfboard,tennis racket,bottle,wine "
    "glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot "
    "dog,pizza,donut,cake,chair,couch,potted plant,bed,dining "
    "table,toilet,tv,laptop,mouse,remote,keyboard,cell "
    "phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair "
    "drier,toothbrush";
constexpr int64_t kUnusedCocoIds[] = {0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83};

constexpr int64_t kMaxId = 65535;

std::string NumberedLabel(int64_t id) { return absl::StrCat("class_", id); }

struct IdAndLabel {
  int64_t id;
  std::string label;
  std::string place;
};

// Ids that are left out get numbered labels.
absl::StatusOr<Labels> ById(const std::vector<IdAndLabel>& entries) {
  Labels labels = NumberedLabels(std::ranges::max(entries, {}, &IdAndLabel::id).id + 1);
  std::vector<bool> taken(labels.size());
  for (const auto& [id, label, place] : entries) {
    SPOTTER_RETURN_IF_ERROR(Within(place, CheckName(label)));
    if (taken[id]) return Invalid(place, ": id ", id, " is given twice");
    taken[id] = true;
    labels[id] = label;
  }
  return labels;
}

// Of a line such as "0 person", "0: person", "0. person" or "0 - person".
std::optional<IdAndLabel> SplitOffId(const IdAndLabel& line) {
  constexpr char kSeparators[] = " \t:,;";
  const absl::string_view text = line.label;
  const size_t end = text.find_first_of(kSeparators);
  const size_t start = text.find_first_not_of(kSeparators, end);
  int64_t id = 0;
  const absl::string_view number =
      absl::StripSuffix(absl::StripSuffix(text.substr(0, end), "."), ")");
  if (start == text.npos || !absl::SimpleAtoi(number, &id) || id < 0 || id > kMaxId)
    return std::nullopt;
  return IdAndLabel{id, std::string(absl::StripPrefix(text.substr(start), "- ")), line.place};
}

absl::StatusOr<Labels> ReadLines(absl::string_view text, const std::string& source) {
  const std::string with_newlines =
      absl::StrReplaceAll(absl::StripPrefix(text, "\ufeff"), {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<IdAndLabel> lines;
  std::vector<IdAndLabel> numbered;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(with_newlines, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty()) continue;
    lines.push_back({std::ssize(lines), std::string(line), absl::StrCat(source, ":", number)});
    const std::optional<IdAndLabel> split = SplitOffId(lines.back());
    if (split) numbered.push_back(*split);
    const std::string& label = (split ? *split : lines.back()).label;
    if (label.starts_with('"') || label.starts_with('\'') || label.ends_with(',')) {
      return Invalid(lines.back().place, ": ", Quoted(line),
                     " is in quotes or ends in a comma; write labels bare, or as a .yaml list");
    }
  }
  if (lines.empty()) return Invalid(source, ": the file has no labels");

  // A label may begin with a number, as "50 km/h" does. Ids begin at 0 or 1, and count the lines.
  const auto is_small = [&](const IdAndLabel& line) { return line.id <= std::ssize(lines); };
  const bool has_ids =
      2 * std::ranges::count_if(numbered, is_small) > std::ssize(lines) && numbered[0].id <= 1;
  if (numbered.size() == lines.size()) {
    if (std::ranges::min(numbered, {}, &IdAndLabel::id).id == 0) return ById(numbered);
    if (has_ids) {
      return Invalid(lines[0].place,
                     ": ids count from 0, but these lines count from 1; renumber them, or put an "
                     "id in front if the number is part of the label");
    }
  } else if (has_ids) {
    const auto bare =
        std::ranges::mismatch(lines, numbered, {}, &IdAndLabel::place, &IdAndLabel::place).in1;
    return Invalid(bare->place, ": ", Quoted(bare->label), " has no id, though other lines do");
  }
  return ById(lines);
}

}  // namespace

Labels CocoLabels(int64_t classes) {
  Labels labels = absl::StrSplit(kCoco, ',');
  if (classes == std::ssize(labels)) return labels;
  for (const int64_t id : kUnusedCocoIds) labels.insert(labels.begin() + id, NumberedLabel(id));
  return classes == std::ssize(labels) ? labels : Labels();
}

Labels FaceLabels(int64_t classes) { return classes == 1 ? Labels{"face"} : Labels(); }

Labels NumberedLabels(int64_t classes) {
  Labels labels;
  labels.reserve(classes);
  for (int64_t id = 0; id < classes; ++id) labels.push_back(NumberedLabel(id));
  return labels;
}

absl::StatusOr<Labels> ReadLabels(const Yaml& yaml) {
  SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> values,
                           yaml.is_map() ? yaml.Entries() : yaml.Items());
  std::vector<IdAndLabel> entries;
  for (const Yaml& value : values) {
    int64_t id = std::ssize(entries);
    if (yaml.is_map() && !(absl::SimpleAtoi(value.key(), &id) && id >= 0 && id <= kMaxId))
      return value.Error("expected a class id from 0 to ", kMaxId);
    SPOTTER_ASSIGN_OR_RETURN(std::string label, value.Text());
    entries.push_back({id, std::move(label), value.place()});
  }
  return ById(entries);
}

absl::StatusOr<Labels> ReadLabelFile(const std::filesystem::path& path) {
  SPOTTER_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  const std::string source = Printable(path.string());
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension != ".yaml" && extension != ".yml" && extension != ".json")
    return ReadLines(text, source);

  SPOTTER_ASSIGN_OR_RETURN(const Yaml yaml, Yaml::Parse(text, source));
  if (yaml.is_map()) {
    SPOTTER_ASSIGN_OR_RETURN(const std::vector<Yaml> entries, yaml.Entries());
    for (const Yaml& entry : entries) {
      if (entry.key() == "names" || entry.key() == "id2label") return ReadLabels(entry);
    }
  }
  return ReadLabels(yaml);
}

}  // namespace spotter
