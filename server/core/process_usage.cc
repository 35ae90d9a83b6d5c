#include "server/core/process_usage.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

namespace spotter::server {

ProcessUsage MeasureProcess() {
  timespec cpu = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  std::error_code unreadable;
  return {.cpu_seconds = static_cast<double>(cpu.tv_sec) + static_cast<double>(cpu.tv_nsec) / 1e9,
          .resident_bytes = resident_pages * sysconf(_SC_PAGESIZE),
          .open_descriptors =
              std::distance(std::filesystem::directory_iterator("/proc/self/fd", unreadable), {})};
}

}  // namespace spotter::server
