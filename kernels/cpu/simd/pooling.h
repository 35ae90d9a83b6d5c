#pragma once

#include "kernels/cpu/isa.h"
#include "kernels/pooling.h"

namespace spotter::cpu::simd {

// Makes one output row, counted through the whole batch. `scratch` holds one input row.
using PoolRowFn = void (*)(const PoolingDesc& desc, const void* input, void* output, int64_t row,
                           float* scratch);
PoolRowFn SelectPooling(Isa isa, DataType type);

}  // namespace spotter::cpu::simd
