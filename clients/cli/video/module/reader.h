#pragma once

#include "clients/cli/video/module.h"

namespace spotter::cli::video {

// Through FFmpeg itself. OpenCV 4.6 repeats the last frame once the size changes, turns portrait
// videos the wrong way, and takes a damaged packet for the end.
std::unique_ptr<Reader> OpenFileOrUrl(const std::string& name, std::stop_token stop);

}  // namespace spotter::cli::video
