#include "engine/onnx/file.h"

#include <cerrno>
#include <cstdint>
#include <fstream>

#include "kernels/status.h"

namespace spotter {

absl::StatusOr<std::string> ReadOnnxFile(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read the file");
  if (size > INT32_MAX) return Invalid("the file has ", size, " bytes, past ONNX's limit of 2 GiB");
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    return absl::ErrnoToStatus(errno, "cannot read the file");
  }
  return bytes;
}

}  // namespace spotter
