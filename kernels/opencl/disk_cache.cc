#include "kernels/opencl/disk_cache.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string_view>

#include <absl/strings/str_cat.h>

namespace spotter::opencl {
namespace {

// Unlike Abseil's hash, this one is the same in every process.
std::string Digest(absl::string_view text) {
  const size_t hash = std::hash<std::string_view>()({text.data(), text.size()});
  return absl::StrCat(absl::Hex(hash, absl::kZeroPad16));
}

}  // namespace

std::filesystem::path DiskCache::UsualFolder() {
  const auto variable = [](const char* name) -> std::filesystem::path {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
  };
  if (const auto caches = variable("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "spotter";
  const auto home = variable("HOME");
  return home.is_absolute() ? home / ".cache" / "spotter" : "";
}

std::filesystem::path DiskCache::PathOf(absl::string_view key) const {
  return folder_ / Digest(absl::StrCat(scope_, "\n", key));
}

// A driver may crash on a damaged binary.
std::string DiskCache::Seal(absl::string_view key, absl::string_view value) const {
  return absl::StrCat(Digest(scope_), Digest(key), Digest(value));
}

std::optional<std::string> DiskCache::Find(absl::string_view key) const {
  if (!enabled()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(PathOf(key), std::ios::binary).rdbuf();
  const std::string file = std::move(contents).str();
  std::string value = file.substr(std::min(Seal(key, "").size(), file.size()));
  if (!file.starts_with(Seal(key, value))) return std::nullopt;
  return value;
}

void DiskCache::Store(absl::string_view key, absl::string_view value) const {
  if (!enabled()) return;
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  const std::filesystem::path path = PathOf(key);
  const std::filesystem::path partial = absl::StrCat(path.string(), ".", gettid());
  if (std::ofstream(partial, std::ios::binary) << Seal(key, value) << value << std::flush)
    std::filesystem::rename(partial, path, error);
  std::filesystem::remove(partial, error);
}

}  // namespace spotter::opencl
