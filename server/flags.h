#pragma once

#include <string>
#include <variant>
#include <vector>

#include "engine/detect/detector.h"
#include "kernels/cpu/cores.h"
#include "kernels/opencl/disk_cache.h"
#include "server/core/limits.h"
#include "server/grpc/tls.h"

namespace spotter::server {

struct Flags {
  // One or more, without the settings that they share.
  std::vector<DetectorOptions> models = {{}};
  std::string grpc = "127.0.0.1:50051";
  std::string http = "127.0.0.1:8080";
  std::string http_detection = "auto";
  Limits limits = {.threads = cpu::AvailableCores()};
  Tls tls;
  std::filesystem::path token_file;
  std::string log_format = "text";
  std::string device = "cpu";
  std::string cache_dir = opencl::DiskCache::UsualFolder();
  std::string max_isa;
  bool exact = false;
};

// Reads the command line and the environment. After --help, --version or a mistake, all of which
// it prints, it returns the exit code instead.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace spotter::server
