#pragma once

#include <filesystem>
#include <optional>

namespace spotter::cpu {

// The cores that this process may run on, or fewer if a CPU quota pays for fewer.
int AvailableCores();

// The tightest quota of this process's control groups (version 1 or 2) and their parents, in cores.
// `root` holds proc/ and sys/.
std::optional<double> CpuQuota(const std::filesystem::path& root = "/");

}  // namespace spotter::cpu
