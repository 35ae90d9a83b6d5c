#include "engine/detect/yaml.h"

#include <algorithm>
#include <set>

#include <absl/strings/numbers.h>

#include "engine/detect/text.h"
#include "engine/graph/graph.h"

namespace spotter {
namespace {

int LineOf(const YAML::Mark& mark) { return mark.is_null() ? 1 : mark.line + 1; }

}  // namespace

absl::StatusOr<Yaml> Yaml::Parse(const std::string& text, const std::string& source) {
  try {
    const YAML::Node document = YAML::Load(text);
    // Load passes over any further document, and LoadAll never returns from a stray comma.
    if (const size_t next = text.find("\n---", document.Mark().pos); next != text.npos) {
      return Invalid(source, ":", std::count(text.begin(), text.begin() + next, '\n') + 2,
                     ": a second YAML document begins here, but there must be only one");
    }
    return Yaml(document, source, LineOf(document.Mark()), "");
  } catch (const YAML::Exception& error) {
    return Invalid(source, ":", LineOf(error.mark), ": this is not YAML: ", Printable(error.msg),
                   text.contains('\t') ? "; indent with spaces, not tabs" : "");
  }
}

std::string Yaml::place() const {
  return absl::StrCat(source_, ":", line_, key_.empty() ? "" : ": ", Printable(key_));
}

absl::StatusOr<std::string> Yaml::Text() const {
  if (node_.IsNull()) return Error("the value is missing");
  if (!node_.IsScalar())
    return Error("expected one value, but found a ", is_map() ? "map" : "list");
  return node_.Scalar();
}

absl::StatusOr<std::string> Yaml::Name() const {
  SPOTTER_ASSIGN_OR_RETURN(std::string name, Text());
  SPOTTER_RETURN_IF_ERROR(Within(place(), CheckName(name)));
  return name;
}

absl::StatusOr<float> Yaml::Number(float least, float most) const {
  SPOTTER_ASSIGN_OR_RETURN(const std::string text, Text());
  const size_t bar = text.find('/');
  float value = 0;
  float divisor = 1;
  if (absl::SimpleAtof(text.substr(0, bar), &value) &&
      (bar == std::string::npos || absl::SimpleAtof(text.substr(bar + 1), &divisor)) &&
      divisor != 0 && value / divisor >= least && value / divisor <= most) {
    return value / divisor;
  }
  return Error("expected a number from ", least, " to ", most, ", but found ", Quoted(text));
}

absl::StatusOr<int64_t> Yaml::Integer(int64_t least, int64_t most) const {
  SPOTTER_ASSIGN_OR_RETURN(const std::string text, Text());
  int64_t value = 0;
  if (absl::SimpleAtoi(text, &value) && value >= least && value <= most) return value;
  return Error("expected a whole number from ", least, " to ", most, ", but found ", Quoted(text));
}

absl::StatusOr<std::vector<Yaml>> Yaml::Items() const {
  if (!is_list() || node_.size() == 0) return Error("expected a list of one or more values");
  std::vector<Yaml> items;
  for (const YAML::Node& item : node_) items.push_back({item, source_, LineOf(item.Mark()), key_});
  return items;
}

absl::StatusOr<std::vector<Yaml>> Yaml::Entries() const {
  if (!is_map() || node_.size() == 0) return Error("expected one or more lines of \"key: value\"");
  std::vector<Yaml> entries;
  std::set<std::string> keys;
  for (const auto& entry : node_) {
    // An empty value has the line of whatever follows it, so the key's is taken.
    entries.push_back({entry.second, source_, LineOf(entry.first.Mark()), entry.first.Scalar()});
    if (!keys.insert(entries.back().key()).second) return entries.back().Error("it is given twice");
  }
  return entries;
}

}  // namespace spotter
