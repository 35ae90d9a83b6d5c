#pragma once

#include <vector>

#include <absl/functional/function_ref.h>

#include "clients/cli/load/results.h"
#include "clients/cpp/client.h"

namespace spotter::cli::load {

struct Setup {
  std::vector<Client> clients;              // Used in turn.
  std::vector<v1::DetectRequest> requests;  // Sent in turn.
  double warmup_seconds = 0;
  double seconds = 0;
  double timeout_seconds = 0;  // The clients'.
};

// Warms up, holds `load`, and waits for the last replies. `go_on` is shown the figures so far, a
// few times a second.
Step RunStep(Setup& setup, const Load& load, absl::FunctionRef<bool(const Tally&)> go_on);

}  // namespace spotter::cli::load
