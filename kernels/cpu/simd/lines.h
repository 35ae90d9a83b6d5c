#pragma once

#include "kernels/cpu/blend.h"
#include "kernels/cpu/lines.h"

namespace spotter::cpu::simd {

// For F32, and any operation but the product.
Lines::Kernel SelectLines(Isa isa, LineOp op);

Blend::Kernel SelectBlend(Isa isa);

}  // namespace spotter::cpu::simd
