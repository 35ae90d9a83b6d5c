#pragma once

// The most multiply-adds that a core can do: one instruction, repeated on independent registers.

#include <cstdint>

#include "kernels/cpu/isa.h"

namespace spotter::tools {

enum class Operands { kF32, kBF16, kInt8 };

// Works for about a millisecond. Returns how many multiply-adds it did, or 0 if
// `isa` has no instruction for them on this CPU.
int64_t MultiplyAtCeiling(cpu::Isa isa, Operands operands);

}  // namespace spotter::tools
