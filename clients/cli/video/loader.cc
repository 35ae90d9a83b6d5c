#include "clients/cli/video/loader.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include <absl/strings/str_cat.h>

namespace spotter::cli::video {

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread yet, and glibc's dlerror is per thread.

void PrepareEnvironment() {
  setenv("OPENCV_LOG_LEVEL", "SILENT", /*replace=*/1);
  setenv("OPENCV_IO_MAX_IMAGE_PIXELS", absl::StrCat(kMaxPixels).c_str(), /*replace=*/1);
}

absl::StatusOr<const Module*> LoadModule() {
  std::error_code ignored;
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / SPOTTER_VIDEO_MODULE;
  void* library = path.is_absolute() ? dlopen(path.c_str(), RTLD_LAZY) : nullptr;
  if (const void* module = library != nullptr ? dlsym(library, kModuleSymbol) : nullptr)
    return static_cast<const Module*>(module);
  const char* cause = dlerror();
  return absl::FailedPreconditionError(
      absl::StrCat("Spotter's video module or a library of it is not installed (",
                   cause ? cause : "no /proc", ")"));
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace spotter::cli::video
