#pragma once

#include <vector>

#include "engine/runtime/kernel_desc.h"
#include "engine/runtime/plan.h"

namespace spotter::device {

// As the device's kernels take it: what the plan stores as BF16, a device stores as F16.
KernelDesc WithHalves(KernelDesc kernel);

// For each step of a plan that was made for a device, whether it runs there. This is the same for
// all devices.
std::vector<bool> PlaceSteps(const Plan& plan);

}  // namespace spotter::device
