#pragma once

#include <cstdint>

namespace spotter::server {

struct ProcessUsage {
  double cpu_seconds = 0;
  int64_t resident_bytes = 0;
  int64_t open_descriptors = 0;
};

ProcessUsage MeasureProcess();

}  // namespace spotter::server
