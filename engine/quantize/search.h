#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/quantize/agreement.h"
#include "engine/quantize/layers.h"

namespace spotter::quantize {

using Layers = std::vector<const Layer*>;

// Finds which layers can be int8.
struct Search {
  struct Choice {
    Layers int8;
    Layers sensitive;  // The worst first.
    Agreement agreement;
  };

  // All layers if they agree well enough. Otherwise it tries each alone, and leaves in float as few
  // as it can of those that do the most harm for the work that they save. Fails if less than
  // `least_macs` would be left in int8.
  absl::StatusOr<Choice> Choose(std::span<const Layer> layers) const;

  double least_agreement;
  int64_t least_macs;
  // Both try the model with those layers in int8: on all pictures, or on a few.
  std::function<absl::StatusOr<Agreement>(const Layers& int8)> try_fully;
  std::function<absl::StatusOr<Agreement>(const Layers& int8)> try_quickly;
  std::function<void(const std::string& line)> log;
};

int64_t MacsOf(const Layers& layers);

// Such as "95.3%". Rounded down, so that what falls short of a limit never reads as that limit.
std::string Percent(double share);

}  // namespace spotter::quantize
