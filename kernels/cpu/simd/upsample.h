#pragma once

#include "kernels/cpu/isa.h"
#include "kernels/upsample.h"

namespace spotter::cpu::simd {

// Makes output rows [begin, end) of a nearest upsample, counted through the whole batch.
using UpsampleFn = void (*)(const UpsampleDesc& desc, const float* input, float* output,
                            int64_t begin, int64_t end);
UpsampleFn SelectUpsample(Isa isa);

}  // namespace spotter::cpu::simd
