#pragma once

#include <cstdint>

#include "kernels/letterbox.h"

namespace spotter::reference {

// Plain loops in double precision, which leave YUV unrounded. The description must be valid.
void Letterbox(const LetterboxDesc& desc, const uint8_t* source, float* canvas);

}  // namespace spotter::reference
