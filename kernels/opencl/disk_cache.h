#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include <absl/strings/string_view.h>

namespace spotter::opencl {

// Values that are slow to make, one to a file. It only ever saves time: an entry that is damaged is
// absent, and one that cannot be written is dropped. Processes may share the folder.
class DiskCache {
 public:
  // With no folder it holds nothing. Entries of another `scope` are never found.
  DiskCache(std::filesystem::path folder = {}, std::string scope = "")
      : folder_(std::move(folder)), scope_(std::move(scope)) {}

  // Spotter's place among the user's caches, or empty for a user who has none.
  static std::filesystem::path UsualFolder();

  bool enabled() const { return !folder_.empty(); }
  std::optional<std::string> Find(absl::string_view key) const;
  void Store(absl::string_view key, absl::string_view value) const;

 private:
  std::filesystem::path PathOf(absl::string_view key) const;
  // What comes before the value in its file.
  std::string Seal(absl::string_view key, absl::string_view value) const;

  std::filesystem::path folder_;
  std::string scope_;
};

}  // namespace spotter::opencl
