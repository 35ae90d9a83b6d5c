#include "engine/quantize/pictures.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>

#include "engine/image/codec.h"

namespace spotter::quantize {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSignatureBytes = 32;
constexpr uintmax_t kMostBytes = 256 << 20;

}  // namespace

absl::StatusOr<std::vector<fs::path>> ListFiles(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(folder, error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list " + folder.string());
  std::ranges::sort(files);
  std::ranges::shuffle(files, std::minstd_rand());
  return files;
}

absl::StatusOr<std::vector<HostTensor>> BlankInputs(const Detector& detector) {
  const int64_t width = detector.info().input_width;
  const int64_t height = detector.info().input_height;
  const std::vector<uint8_t> black(width * height);
  return detector.InputsFor(RawPicture{PixelFormat::kGray, width, height, black});
}

absl::StatusOr<PictureFile> PictureFile::Read(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary | std::ios::ate);
  if (!stream) return absl::ErrnoToStatus(errno, "cannot read it");
  const uintmax_t size = stream.tellg();
  std::string signature(std::min<uintmax_t>(size, kSignatureBytes), '\0');
  stream.seekg(0).read(signature.data(), std::ssize(signature));
  SPOTTER_RETURN_IF_ERROR(CodecFor(signature).status());
  if (size > kMostBytes) return Invalid("it has over ", kMostBytes >> 20, " MiB");

  PictureFile file;
  file.bytes_.resize(size);
  if (stream.seekg(0).read(reinterpret_cast<char*>(file.bytes_.data()), size)) return file;
  return absl::ErrnoToStatus(errno, "cannot read it");
}

}  // namespace spotter::quantize
