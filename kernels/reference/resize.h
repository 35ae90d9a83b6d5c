#pragma once

#include "kernels/resize.h"

namespace spotter::reference {

// Plain loops in double precision. The description must be valid.
void Resize(const ResizeDesc& desc, const void* input, void* output);

}  // namespace spotter::reference
