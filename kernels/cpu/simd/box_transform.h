#pragma once

#include "kernels/box_transform.h"
#include "kernels/cpu/isa.h"

namespace spotter::cpu::simd {

// Transforms boxes [begin, end).
using BoxTransformFn = void (*)(const BoxTransformDesc& desc, const void* boxes, const void* deltas,
                                void* output, int64_t begin, int64_t end);
BoxTransformFn SelectBoxTransform(Isa isa);

}  // namespace spotter::cpu::simd
