#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "clients/cli/drawing/bitmap.h"
#include "spotter/v1/detection.pb.h"

namespace spotter::cli {

struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> errors;  // Of folders that cannot be read, or have no pictures.
};

// Replaces each folder by the pictures in and below it, in the order of their names. What is
// hidden, linked folders, and the folder `output` are passed over.
Listing ListPictures(const std::vector<std::string>& names,
                     const std::filesystem::path& output = {});

// Makes a file the picture of `request`. One that the server cannot take is converted, and then its
// pixels are returned too.
absl::StatusOr<std::optional<Bitmap>> ReadPicture(const std::string& file,
                                                  v1::DetectRequest& request);

// As they are if `raw` is set and they fit in a request, or else as a JPEG.
absl::Status SetPixels(const Bitmap& bitmap, bool raw, v1::DetectRequest& request);

}  // namespace spotter::cli
