#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "clients/cli/drawing/bitmap.h"

namespace spotter::cli {

enum class FileFormat { kJpeg, kPng };

// The format that a name's extension asks for.
std::optional<FileFormat> FormatOfName(const std::filesystem::path& name);

// Decodes a JPEG, PNG or WebP file that the server has accepted, and applies its EXIF orientation.
absl::StatusOr<Bitmap> DecodeUpright(const std::string& file);

absl::StatusOr<std::string> Encode(const Bitmap& bitmap, FileFormat format);

}  // namespace spotter::cli
