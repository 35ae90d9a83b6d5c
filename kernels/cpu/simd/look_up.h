#pragma once

#include <cstdint>

#include "kernels/cpu/isa.h"

namespace spotter::cpu::simd {

// Replaces each code by its entry in a table of 256. The codes are padded to a multiple of 64.
using LookUpFn = void (*)(const uint8_t* table, uint8_t* codes, int64_t count);
LookUpFn SelectLookUp(Isa isa);

}  // namespace spotter::cpu::simd
