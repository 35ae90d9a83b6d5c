#include "kernels/cpu/cores.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

namespace spotter::cpu {
namespace {

namespace fs = std::filesystem;

// No quota is "max" in version 2, and -1 in version 1.
std::optional<double> QuotaOf(const fs::path& group) {
  double time = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> time >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> time;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return time > 0 && period > 0 ? std::optional(time / period) : std::nullopt;
}

}  // namespace

std::optional<double> CpuQuota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // A number, the controllers (none in version 2), and the group's path.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (!fields[1].empty() && !absl::StrContains("," + fields[1] + ",", ",cpu,")) continue;
    // A container may see its own group as the top, whatever the path says.
    const fs::path top = root / "sys/fs/cgroup" / (fields[1].empty() ? "" : "cpu");
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const auto quota = QuotaOf(top / group))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

int AvailableCores() {
  cpu_set_t allowed;
  const double cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return static_cast<int>(std::ceil(std::min(cores, CpuQuota().value_or(cores))));
}

}  // namespace spotter::cpu
