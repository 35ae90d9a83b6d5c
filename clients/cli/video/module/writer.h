#pragma once

#include "clients/cli/video/module.h"

namespace spotter::cli::video {

// Through FFmpeg itself, since OpenCV cannot give each frame its own time.
std::unique_ptr<Writer> Create(const std::string& path, Codec codec, double fps, int width,
                               int height);

}  // namespace spotter::cli::video
