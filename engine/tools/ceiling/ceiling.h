#pragma once

// The most multiply-adds that a core can do: one instruction, repeated on independent registers.

#include <cstdint>

#include "kernels/cpu/isa.h"

namespace spotter::tools {

// Works for about a millisecond, in f32 or in bytes. Returns how many multiply-adds it did, or 0 if
// `isa` has no instruction for them on this CPU.
int64_t MultiplyAtCeiling(cpu::Isa isa, bool bytes);

}  // namespace spotter::tools
