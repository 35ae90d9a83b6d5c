#pragma once

#include <memory>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "engine/detect/detector.h"

namespace spotter::server {

// The models that a server offers, each under a name of its own. Immutable.
class Registry {
 public:
  // There must be one or more.
  static absl::StatusOr<Registry> Load(const std::vector<DetectorOptions>& models);

  // An empty name takes the first. Fails with NotFound.
  absl::StatusOr<const Detector*> Find(absl::string_view name) const;

  const std::vector<std::unique_ptr<Detector>>& all() const { return detectors_; }

 private:
  Registry() = default;

  std::vector<std::unique_ptr<Detector>> detectors_;
};

}  // namespace spotter::server
