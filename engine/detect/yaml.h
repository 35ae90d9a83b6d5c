#pragma once

#include <string>
#include <utility>
#include <vector>

#include <yaml-cpp/yaml.h>

#include "kernels/status.h"

namespace spotter {

// A YAML value that knows where it was written, so that each error names its line and key.
class Yaml {
 public:
  // `source` names the text in errors.
  static absl::StatusOr<Yaml> Parse(const std::string& text, const std::string& source);

  bool is_list() const { return node_.IsSequence(); }
  bool is_map() const { return node_.IsMap(); }

  // Such as "parts.yaml:4: mean".
  std::string place() const;
  template <typename... Pieces>
  absl::Status Error(const Pieces&... pieces) const {
    return Invalid(place(), ": ", pieces...);
  }

  absl::StatusOr<std::string> Text() const;
  // Text that passes CheckName.
  absl::StatusOr<std::string> Name() const;
  // Also as a fraction, such as 1/255.
  absl::StatusOr<float> Number(float least, float most) const;
  absl::StatusOr<int64_t> Integer(int64_t least, int64_t most) const;
  // Neither may be empty, and no key may come twice.
  absl::StatusOr<std::vector<Yaml>> Items() const;
  absl::StatusOr<std::vector<Yaml>> Entries() const;
  // Of an entry, or of the entry that holds this item.
  const std::string& key() const { return key_; }

 private:
  Yaml(const YAML::Node& node, std::string source, int line, std::string key)
      : node_(node), source_(std::move(source)), line_(line), key_(std::move(key)) {}

  // Constant, because assigning to a YAML::Node would change its document.
  const YAML::Node node_;
  std::string source_;
  int line_;
  std::string key_;
};

}  // namespace spotter
