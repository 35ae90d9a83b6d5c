#include "clients/cli/commands/files.h"

#include <sys/stat.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include <absl/strings/str_cat.h>

#include "clients/cli/drawing/picture_file.h"
#include "proto/limits.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;

// The same for all names and links of one file.
std::optional<std::pair<dev_t, ino_t>> Identity(const fs::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

// Each file keeps its name if it can: a/x.jpg and b/x.jpg become x.jpg and x-2.jpg.
std::vector<fs::path> NameInFolder(const std::vector<std::string>& files, const fs::path& folder) {
  std::vector<fs::path> drawings;
  std::map<fs::path, int> uses;
  for (const std::string& file : files) {
    fs::path wanted = fs::path(file).filename();
    if (!FormatOfName(wanted)) wanted += ".jpg";
    fs::path name = wanted;
    for (int& count = uses[wanted]; ++count > 1;) {
      name = absl::StrCat(wanted.stem().string(), "-", count, wanted.extension().string());
      if (uses.emplace(name, 1).second) break;
    }
    drawings.push_back(folder / name);
  }
  return drawings;
}

}  // namespace

absl::StatusOr<std::string> ReadInputFile(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string bytes;
  char block[1 << 16];
  while (stream.read(block, sizeof block).gcount() > 0) {
    bytes.append(block, stream.gcount());
    if (absl::Status size = CheckRequestSize(bytes.size()); !size.ok()) return size;
  }
  if (!stream.eof()) return absl::ErrnoToStatus(errno, "cannot read it");
  return bytes;
}

absl::Status WriteFile(const fs::path& path, const std::string& bytes) {
  std::error_code ignored;  // Writing fails too, then.
  fs::create_directories(path.parent_path(), ignored);
  std::ofstream stream(path, std::ios::binary);
  if (stream << bytes << std::flush) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path.string()));
}

absl::Status CheckNoInputIsReplaced(const std::vector<std::string>& files,
                                    std::span<const fs::path> outputs, const char* option) {
  std::set<std::pair<dev_t, ino_t>> inputs;
  for (const std::string& file : files) {
    if (const auto identity = Identity(file)) inputs.insert(*identity);
  }
  for (const fs::path& output : outputs) {
    // Through a folder yet to be made, as in new/../photo.jpg, a path may lead to a file too.
    std::error_code ignored;
    const auto identity = Identity(fs::weakly_canonical(output, ignored));
    if (identity && inputs.contains(*identity)) {
      return absl::InvalidArgumentError(
          absl::StrCat(option, " would overwrite the input ", output.string()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<fs::path>> NameDrawings(const std::vector<std::string>& files,
                                                   const fs::path& out) {
  std::error_code ignored;
  const bool folder = !out.has_extension() || fs::is_directory(out, ignored);
  if (!folder && files.size() > 1) {
    return absl::InvalidArgumentError("with several files, --draw takes a folder, such as drawn/");
  }
  if (!folder && !FormatOfName(out)) {
    return absl::InvalidArgumentError("--draw takes a name ending in .jpg or .png, or a folder");
  }
  std::vector<fs::path> drawings = folder ? NameInFolder(files, out) : std::vector{out};
  if (absl::Status safe = CheckNoInputIsReplaced(files, drawings, "--draw"); !safe.ok())
    return safe;
  return drawings;
}

}  // namespace spotter::cli
