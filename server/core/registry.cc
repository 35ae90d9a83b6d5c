#include "server/core/registry.h"

#include <absl/strings/str_join.h>

#include "kernels/status.h"
#include "server/core/quoted.h"

namespace spotter::server {
namespace {

// A status travels in gRPC's trailers, which clients limit to 8 KiB.
constexpr size_t kMaxListedModels = 8;

}  // namespace

absl::StatusOr<Registry> Registry::Load(const std::vector<DetectorOptions>& models) {
  Registry registry;
  for (const DetectorOptions& options : models) {
    SPOTTER_ASSIGN_OR_RETURN(auto detectors, Detector::LoadAll(options));
    for (std::unique_ptr<Detector>& detector : detectors) {
      const std::string& name = detector->info().name;
      if (registry.Find(name).ok())
        return Invalid("two models are named \"", name, "\"; give one another name with --config");
      registry.detectors_.push_back(std::move(detector));
    }
  }
  return registry;
}

absl::StatusOr<const Detector*> Registry::Find(absl::string_view name) const {
  std::vector<absl::string_view> names;
  for (const auto& detector : detectors_) {
    if (name.empty() || detector->info().name == name) return detector.get();
    if (names.size() < kMaxListedModels) names.emplace_back(detector->info().name);
  }
  return absl::NotFoundError(absl::StrCat("unknown model ", Quoted(name), "; this server has \"",
                                          absl::StrJoin(names, "\", \""),
                                          names.size() < detectors_.size() ? "\" and more" : "\""));
}

}  // namespace spotter::server
