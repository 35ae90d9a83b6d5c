#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "engine/detect/detector.h"

namespace spotter::quantize {

// The files in a folder and below it, but not hidden ones. They come shuffled, always the same way,
// so that the first few stand for all even if the names are sorted by class or by time.
absl::StatusOr<std::vector<std::filesystem::path>> ListFiles(const std::filesystem::path& folder);

// What the network is given for a black picture that fills its canvas. No other is larger.
absl::StatusOr<std::vector<HostTensor>> BlankInputs(const Detector& detector);

class PictureFile {
 public:
  // Reads only the first bytes of a file that is no picture.
  static absl::StatusOr<PictureFile> Read(const std::filesystem::path& path);

  Picture picture() const { return EncodedPicture{bytes_}; }

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace spotter::quantize
