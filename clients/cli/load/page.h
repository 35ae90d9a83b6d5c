#pragma once

#include <string>

#include "clients/cli/load/results.h"

namespace spotter::cli::load {

// The report of a run that has at least one step. It has no script, and loads nothing.
std::string ToHtml(const Run& run);

}  // namespace spotter::cli::load
